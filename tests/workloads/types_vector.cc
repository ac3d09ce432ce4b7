// Fields reached through std::vector, base classes and namespaces.
#include <vector>

#define APART __attribute__((noinline))
enum { ROUNDS = 1000 };

struct particle {
	double x;
	char name[112];
	double vx;
	char history[128];
};

namespace zoo
{
struct base {
	virtual ~base();
	volatile int legs = 0;
};

class bird : public base
{
      public:
	volatile int wings = 0; // in the base's tail padding
	static int count;
};

base::~base() = default;
bird tweety;
} // namespace zoo

APART void by_index(std::vector<particle> &particles)
{
	for (unsigned long i = 0; i < particles.size(); i++)
		particles[i].x += particles[i].vx;
}

APART void by_range(std::vector<particle> &particles)
{
	for (particle &each : particles)
		each.x += each.vx;
}

APART void inherited()
{
	for (int i = 0; i < ROUNDS; i++) {
		zoo::tweety.legs = i;
		zoo::tweety.wings = i;
	}
}

int main()
{
	std::vector<particle> particles(ROUNDS);
	by_index(particles);
	by_range(particles);
	inherited();
	return particles[1].x != 0;
}
