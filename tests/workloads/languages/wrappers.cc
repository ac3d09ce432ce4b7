// The library's types within the programmer's. Every loop has 1000 turns.
#include <atomic>
#include <mutex>
#include <semaphore.h>
#include <vector>

#define APART __attribute__((noinline))
enum { ROUNDS = 1000 };

struct latch {
	volatile int state;
};

struct server {
	std::mutex lock;
	std::atomic<long> requests;
	pthread_rwlock_t table_lock;
	sem_t ready;
	union {
		latch inner;
		char pad[64];
	} padded;
} server;

pthread_mutex_t alone;

union padded_latch {
	latch inner;
	char padding[128];
} latches[2];

union choice {
	volatile int a, b, c, d, e;
} choice;

struct particle {
	double x, vx;
	char rest[112];
};

APART void synchronise()
{
	for (int i = 0; i < ROUNDS; i++) {
		std::lock_guard<std::mutex> guard(server.lock);
		server.requests++;
		server.padded.inner.state = latches[i % 2].inner.state + choice.a;
		pthread_rwlock_rdlock(&server.table_lock);
		pthread_rwlock_unlock(&server.table_lock);
		sem_post(&server.ready);
		pthread_mutex_lock(&alone);
		pthread_mutex_unlock(&alone);
	}
}

// DWARF gives this vector's start and its end by one register.
APART double fixed_size()
{
	std::vector<particle> particles(ROUNDS);
	for (int round = 0; round < 20; round++)
		for (particle &each : particles)
			each.x += each.vx;
	return particles[5].x;
}

int main()
{
	sem_init(&server.ready, 0, 0);
	synchronise();
	return fixed_size() != 0;
}
