#include "record/sources/sim/presets.h"

#include "base/util.h"

/* Sizes are those of a typical part; L3 is what one core can use. Latencies are round figures. */
const struct sim_preset sim_presets[] = {
	{ "skylake", "l1=32K:8,l2=1M:16,l3=33M:11,line=64,latency=4:14:70:240,remote=380,"
		     "tlb1=64:4,tlb2=1536:12,page=4K,mhz=2700" },
	{ "icelake", "l1=48K:12,l2=1280K:20,l3=48M:12,line=64,latency=5:14:70:260,remote=400,"
		     "tlb1=64:4,tlb2=2048:16,page=4K,mhz=2900" },
	{ "sapphirerapids", "l1=48K:12,l2=2M:16,l3=105M:15,line=64,latency=5:16:90:330,remote=550,"
			    "tlb1=96:6,tlb2=2048:16,page=4K,mhz=2800" },
	{ "zen3", "l1=32K:8,l2=512K:8,l3=32M:16,line=64,latency=4:12:46:300,remote=600,"
		  "tlb1=64:64,tlb2=2048:16,page=4K,mhz=3000" },
	{ "zen4", "l1=32K:8,l2=1M:8,l3=32M:16,line=64,latency=4:14:50:350,remote=650,"
		  "tlb1=72:72,tlb2=3072:24,page=4K,mhz=3300" },
	{ "graviton3", "l1=64K:4,l2=1M:8,l3=32M:16,line=64,latency=4:11:70:300,remote=500,"
		       "tlb1=40:40,tlb2=2048:8,page=4K,mhz=2600" },
	{ "power9", "l1=32K:8,l2=512K:8,l3=10M:20,line=128,latency=4:15:35:280,remote=550,"
		    "tlb1=64:64,tlb2=1024:4,page=64K,mhz=3300" },
};
const size_t sim_preset_count = ARRAY_LEN(sim_presets);
