memrec(1)

# NAME

memrec - record a program's memory accesses

# SYNOPSIS

*memrec* [_OPTION_]... [\--] _COMMAND_ [_ARGUMENT_]...

*memrec* [_OPTION_]... *-p* _PID_ | *--tid* _TID_ | *-a* | *-C* _CPUS_ | *-G*
_CGROUP_ [_COMMAND_...]

*memrec --stat* [*-e* _EVENT_]... [*-M* _NAME_,...] [*-I* _MS_] _COMMAND_...

*memrec --check* | *--list* | *--dry-run* | *--calibrate*

# DESCRIPTION

*memrec* runs _COMMAND_ and writes samples of its loads and stores to a trace, for *memrep*(1) to
report. A sample holds the instruction, the data's address, the level of the memory hierarchy that
served it, and the latency.

Samples come from the CPU's performance monitoring unit (PMU) where it can sample memory accesses.
Elsewhere, as in most virtual machines, the command runs under a cache simulator, about 20 times
slower. Simulated levels and latencies come from a model, and every report says so.
Running processes are then sampled by a timer, which gives time and addresses but no levels.

With *--stat*, *memrec* counts events and computes metrics instead.

# OPTIONS

Options follow *perf record*, and end at _COMMAND_.

; TABLES

# EXAMPLES

Record a program, and show which level served each function:

```
memrec -d ./program input.txt
memrep --sort=mem,sym
```

Find out what this machine can record, and what to change:

```
memrec --check
```

Sample a running process for ten seconds. Without a PMU, the timer measures where its time goes:

```
memrec -p 1234 sleep 10
```

Record ten seconds of a server, after five for it to start:

```
memrec -D 5000 --duration 10 ./server
```

Simulate another machine's caches:

```
memrec --cache zen4,l3=96M ./program
```

# SOURCES

*--source auto* takes the hardware. If there is none, or the kernel refuses it, it takes the
simulator. With *-p*, *--tid*, *-a*, *-C* or *-G*, or where the simulator is not installed, it takes
the timer; or page faults, if given *--phys-data*, *--data-page-size* or a *-c* below 100000.
*--cache*, *--numa-nodes* and *--no-prefetch* ask for the simulator.

The simulator refuses *--all-kernel*, and says so of any other option that it cannot honour.

*--check* answers for the hardware, the simulator, the timer, software events, kernel mode, whole
CPUs, locked memory and descriptors; with *-e*, for those events. It ends with 125 if the chosen
source, or for *auto* every source, cannot record. A recording that fails gives the same diagnosis.
With *--sysfs*, *--procfs* or *--cpuid* it judges by the files, and opens no event.

## Two sources

*hardware,timer* and *software,timer* record one run of any target. *timer,sim* runs _COMMAND_
natively, and then under the simulator. The order and the letter case do not matter, and *-g* is for
both sources. With *timer,sim*:

- A pipe, a socket or <(...) as input is refused. So are *-p*, *-a*, *-D* _MS_, *--duration*,
  *--control*, a *--cache* with another line size than the machine's, and a command that the
  simulator cannot load.
- Counters (*-M*, *--stat -d*) count the native run. That run is free of the allocation shim unless
  you give *--heap*; *--no-heap* frees the simulated one too.
- A first run that is killed or interrupted has no second. The trace's ending is the first run's,
  and it is incomplete if the second is missing or ends otherwise. memrep then joins no levels to
  the timer's half, since those of a run's start may not hold for the rest.
- memrec ends as the first run that failed, by the signal that interrupted it, or with 125 if the
  simulator was at fault.

# EVENTS

Names match in any letter case. *-e* may be repeated, and takes these forms:

```
cycles, page-faults, L1-dcache-load-misses       generic names
mem-loads, cpu/mem-loads,ldlat=50/               aliases in sysfs
cpu/event=0xd1,umask=0x20,name=l3,period=1009/   terms
cycles/freq=99/, cycles/cpu=0-3,cpu=8/
r20d1                                            a raw code
mem_load_retired.l3_miss, cpu/PM_MRK_GRP_CMPL/   vendors' names
{cycles,instructions}:u                          a group
```

Modifiers follow a colon or the closing slash: *u* user, *k* kernel, *h* hypervisor, *G* guest, *H*
host, *I* not idle, *p* to *ppp* precise, *P* as precise as possible, *D* pinned, *e* exclusive; and
for counting, *W* weak group and *R* retire latency. perf's *S* and *b*, tracepoints and breakpoints
are refused. Without *u* or *k*, memrec samples both modes, or says that it was allowed only user
mode.

Clocks and hardware events are sampled at 4000 Hz, and other software events each time. Of those,
only faults have a data address. *-c* and *-F* exclude each other. A term replaces the alias's
value, and comes before *-c*, *-F* and *--ldlat*. memrec says so when it rounds a period, or an
option has no effect.

On a hybrid CPU, a name without a PMU is opened on each kind of core that has it. A PMU's name may
leave out its prefix "uncore": *cha/.../* is on every *uncore_cha_N*.

*cpu=* takes a CPU, a range, or a PMU whose CPUs are meant, as in *msr/tsc,cpu=cpu_core/*, and
several add up. The event works only there, and its count is not scaled up for the time that a task
ran elsewhere. With *-C*, both must allow a CPU. The events of a group need the same CPUs, and a
system PMU takes only those of its cpumask.

## Concessions

Where the kernel refuses an event, memrec asks for less, and keeps only the concessions that were
needed. It tells what they cost, on stderr and in the trace.

- No permission: user mode only; no physical addresses; under lockdown, no interrupt registers.
- Too precise: a lower *precise_ip*, unless the event names one.
- A rate above *kernel.perf_event_max_sample_rate*: that rate.
- An old kernel: one latency instead of three; no page sizes; no final count of losses; the kernel's
  own clock; no *mmap2*; no *exclude_guest*.
- Loads without *mem-loads-aux*: it is added as their leader.
- IBS on a task before Linux 6.2: all processes are sampled.
- A CPU that is offline, or a thread that has ended: it is passed over.

## Filters

memrep tells a filter by the event's bits, so a raw or renamed event is told too. These hide some
accesses:

- Intel: *ldlat* above 3; events of one outcome, such as *mem_load_retired.l3_miss* or
  *mem_inst_retired.split_loads*.
- AMD: *l3missonly*, *strmst*, and *ldlat*, which on Zen 5 brings *l3missonly* with it.
- Arm: *min_latency*, *event_filter* (but for "retired"), *inv_event_filter* and
  *inv_data_src_filter*.
- POWER: *thresh_cmp* and the PM_THRESH\_\* events; marked events other than completions, such as
  *PM_MRK_DATA_FROM_L3*.
- Any CPU, with *p* or *-d*: generic events such as *cache-misses*, and events with "miss" in their
  name.

## Planning for another machine

```
memrec --dry-run --sysfs copy-of-sys --cpuid GenuineIntel-6-8F
```

Each line is a JSON object with *name*, *pmu*, *type*, *config*, *config1*, *precise_ip*,
*sample_type*, *cpus* and *leader*. This is the first request, and the kernel may then allow less. A
*dummy* event reports mappings where the sampled events cannot.

Intel's caps/max_precise is 0 until a hardware event has been opened, so run *memrec --check* before
you copy sysfs. The kernel's release counts only if *--procfs* gives it. *--cpuid* is spelled as in
perf's mapfile.csv, or as in perf.data (GenuineIntel,6,143,8). Only vendors' names need it, and
libpfm4 has those only for the architecture that it was built for.

# HARDWARE

A VM without PEBS, IBS or SPE cannot sample memory, nor can a PMU that has no CPU online. On bare
metal, an AMD machine without *ibs_op* usually has IBS off in its BIOS.

## Intel

*--ldlat* takes 3 to 65535. An event named with *-e* keeps sysfs's threshold of 3 unless you give
one. If no load reaches the threshold, memrec and memrep say so. From Golden Cove on, loads take
*:pp* at most. On Meteor Lake's P-cores, *instructions:ppp* has no retire latency. Precise events
leave out guests, which the host cannot sample.

On Sapphire and Emerald Rapids, and the P-cores of Alder and Raptor Lake, loads are led by
*mem-loads-aux*, however they are spelled. That leader takes no samples. On its own, or under
another name such as *ld_blocks.store_forward*, it is sampled like any event.

A KVM guest with PEBS refuses loads, and its stores have no address or level. *--source hardware*
records there only with *-t store*, and warns.

## AMD

A period counts operations: memrec sets *cnt_ctl=1* unless the event sets *cnt_ctl* or *config*. It
is a multiple of 16, from 144 up. On Zen 5, *--ldlat* takes 128 to 2048 if the kernel offers it.
User mode alone needs a kernel with the term *swfilt*. *cycles*, *r76* and *rc1* with *:p* or *:pp*
are IBS too, under the same rules, and no other event is precise.

Before Linux 6.1 the driver gives no address, level or latency; *--source hardware* records, and
warns. A kernel before 5.19 that has ibs_op/caps is taken to have newer IBS code backported.

## POWER

POWER7 samples *PM_MRK_GRP_CMPL*, with the register MMCRA. From POWER8 on, events that are not
marked are sampled without a source or a latency, since the kernel would drop their samples.

## Arm SPE

The period is a multiple of 256, and *--ldlat* takes 1 to 4095. A sample has the data address
without its tag, a time with *ts_enable=1*, and a physical address with *pa_enable=1*. Its thread
comes from the context packet, or else from the kernel's context-switch records, and is unknown
where those are missing. Once the AUX area is full, sampling resumes when memrec has read it.

A load's level comes from its data source on Neoverse N1, N2 and V1 to V3; Cortex-A78C, A715, A720,
A720AE, A725, X1, X1C, X3, X4 and X925; Cobalt 100; NVIDIA Olympus; AmpereOne AC04; and HiSilicon
HIP12, which also tells modified lines, remote caches, remote RAM and devices.

```
Source                    mem              snoop
L1, L2                    L1 hit, L2 hit   None
Another core              L2 hit           Peer
This or another cluster   L3 hit           Peer
The system cache          L3 hit           Hit
Another chip              Remote hit       Peer
DRAM                      Local RAM hit    None
```

On other CPUs, such as Neoverse N3, and where the source is unknown, the level comes from the
events. A load gets the nearest level that had its line: L1, LFB/MAB if it was fetched just before,
L2 or L3. Failing that, it gets the farthest that missed. A store gets the farthest that it touched.
The remote event makes any level remote, and gives "Remote hit" where there is no source.

A line that was snooped has the *snoop* Hit, or HitM if it was modified. Otherwise that is None if
the CPU is known to have the snoop event, and N/A if not. *tlb* is "Walker miss" after a table walk,
and "L1 or L2 hit" without one. Atomic and exclusive accesses are *locked*.

With *--heap*, memrec reads the CPU's counter and CLOCK_MONOTONIC every 2 ms, to convert the
allocations' times, and refuses where the kernel gives no conversion. The driver keeps packets back
until a thread leaves its CPU or the area is half full. So memrec also stops and restarts SPE every
100 ms, or after 8,192 allocations and frees. Nothing is sampled between those two system calls.

# THE TIMER

memrec stays 0.3% below the rate of *-F*, so that samples do not keep in step with the scheduler or
a program's own cycle. *-c* sets an exact period. *-e*, *--ldlat*, *--phys-data* and
*--data-page-size* are refused. *--all-user* leaves out the kernel's time.

The test of where an interrupt lands takes a few milliseconds, and *--check* shows its result.
Addresses are worked out while recording, so they need no binaries later. memrec keeps about 48 MiB
of code, and drops the symbols of a program that has had no sample for 30 seconds.

On arm64 the kernel does not tell a page fault from other work, so all its time at a load or store
counts as one. An SVE access has no size, and only its base where the offset counts in vectors.

# THE SIMULATOR

## Settings

*--cache* takes presets and these settings, separated by commas, in either letter case. Cache sizes
come from CPU 0 in sysfs, and the rest from the defaults. Latencies and costs are in cycles.

*l1=*, *l2=*, *l3=*_SIZE_[:_WAYS_]
	Without _WAYS_, the next lower number that gives whole sets. A size of 0 leaves L2 or L3 out
	(default: 32K:8, 512K:8, 32M:16).

*line=*_BYTES_
	A power of two from 16 to 1024 (default: 64).

*latency=*_L1_:_L2_:_L3_:_RAM_
	Each level's latency (default: 4:14:50:250). A prefetched line has L1's, plus 1/16 of the rest.

*remote=*, *contended=*
	The latency of another node's RAM, and of a contended line, which is shown as L3 (default: 400,
	120). Prefetching hides nothing of what *remote* exceeds local RAM by.

*tlb1=*, *tlb2=*_ENTRIES_[:_WAYS_]
	*tlb2=0* leaves the second TLB out (default: 64:4, 2048:8).

*tlb-latency=*_TLB2_:_WALK_
	What a hit in the second TLB adds, and a miss in both whose page table is in a cache (default:
	7:30). The key *tlb* shows them as "L2 hit" and "L2 miss".

*page=*_BYTES_
	*page=2M* makes all pages huge (default: the kernel's).

*prefetch=on*|*off*
	*--no-prefetch* says off (default: on).

*cores=*_N_, *nodes=*_N_
	At most 256 and 64; *--numa-nodes* sets the nodes (default: 64, 1). A new thread takes the least
	busy core of its node, and more threads than cores share them.

*mhz=*_N_
	Only for turning cycles into time (default: 3000).

*host-page=*_BYTES_
	With less than 2M, the default, a huge page shortens walks but saves none, as under some
	hypervisors.

*thp=never*|*madvise*|*always*
	Which anonymous memory gets transparent huge pages (default: the kernel's). An aligned 2 MiB gets
	one only if nothing in it was touched before. Memory from MAP_HUGETLB always does.

The rest decide only how long a program takes, and no level or latency:

*width=*_N_
	Instructions a cycle, at most 10 (default: 4).

*window=*_N_, *store-buffer=*_N_
	Instructions, and stores, that can be under way, at most 1024 (default: 160, 64).

*overlap=*_MISSES_:_WALKS_
	How many cache misses, and page walks, can overlap (default: 16:2).

*bandwidth=*_L2_:_L3_:_RAM_
	Of one core's stream from there, in MB/s (default: 96000:36000:14000).

*own-l3=*_SIZE_
	The part of L3 that others on the machine leave (default: 6M). A line that lies deeper may take as
	long as from RAM, unless it is prefetched.

*far-walk=*
	What a page walk adds if its page table is in no cache (default: 120).

*mispredict=*
	From the result of a wrongly guessed branch to the next instruction (default: 16).

*forward=*
	From a store's data to a load of it (default: 4).

*atomic=*
	A locked update of a line in L1 (default: 14).

*split=*
	What crossing a line adds to a load (default: 6).

*same-set=*_LOAD_:_STORE_
	From one miss to the next in the same set of L1, if its lines are only read, and if written
	(default: 5:12).

*hold=*_WORD_:_ATOMIC_:_WORDS_
	How long a core keeps a contended line, if it uses one word of it plainly, any atomically, or
	several plainly (default: 60:25:80). Sharing slows it by about (contended + hold) / hold.

*fault=*_SMALL_:_HUGE_
	The kernel's work for 4 KiB of a new page, and for a huge page (default: 3000:300000). A page
	faults again after munmap or MADV_DONTNEED, and one fault maps 64 KiB of a file.

*--calibrate* needs 512 MiB, or up to 2 GiB where L3 is over 64 MiB, and changes no default. A size
within a factor of 1.5 of the stated one stays, L3 gets at least 16 ways, and *remote* keeps its
ratio to RAM's latency. What cannot be measured keeps its value, and memrec says so. *far-walk*,
*host-page*, the misses' *overlap* and a huge page's fault need transparent huge pages of 2 MiB, and
*far-walk* also small ones of 4 KiB. *contended* and *hold* need two cores. In a VM, *l3*, *own-l3*,
*far-walk* and *contended* vary the most.

## Samples

On average one L1 hit in 3,000 is sampled, one in 750 of those that L2 or the prefetcher serves, and
one in 188 of the rest. Time is sampled every 30,000 cycles, on the access that it passes on. *-c*
scales all these rates. The gaps are random, so that a loop cannot keep in step with them, but the
same in every run. *-t* picks among the two events, and *--ldlat* keeps only the slower loads. Each
instruction's exact totals take about 20 KB for a small process, however long it runs.

- An access that spans lines is reported as its slowest part.
- Both the load and the store of an atomic instruction are *locked*.
- The first non-temporal store to a line counts as prefetched from RAM, and the line leaves the
  caches.
- A prefetch instruction, on x86 and arm64, is no access. It fetches its line as far as L2, and the
  access that follows counts as prefetched, but waits if it comes too soon.
- rep movs and rep stos, which glibc uses to copy and set large blocks, count as one access of 64
  bytes for each line. They count by element if they are shorter than that, run backwards, or move
  by less than 64 bytes.
- *stride* is the distance from the same instruction's previous access, sampled or not, in any
  thread. It is 0 for the first.
- *-g* records the innermost 126 callers from a shadow stack. Tail callers drop out, and a signal
  handler appears under what it interrupted. Coroutines that switch stacks can get wrong chains.

## How the command differs

- A process that outlives the command keeps running under Valgrind, unrecorded.
- After SIGILL from an instruction that Valgrind does not know, the samples so far are kept, and the
  trace is incomplete.
- A program can have as many mappings as *vm.max_map_count* allows, less a few dozen. From 64 to 128
  GiB, MAP_FIXED can fail, with a note, and 30,000 mappings are the limit.
- Code and static data must end below 64 GiB. On ppc64le, and with an x86-64 Valgrind that was
  compiled without -fpie, that is 1.3 GiB.
- The environment gains LD_PRELOAD and, in children, VALGRIND_LIB. The file .valgrindrc and
  VALGRIND_OPTS are ignored.
- Processes that have writable memory in common run one at a time, and all others in parallel. That
  covers MAP_SHARED, POSIX and System V shared memory, wherever each has mapped it. Their table
  counts as a file of 8 MiB for ulimit -f. With more than 2,048 alive at once, the trace is
  incomplete.
- Processes that may wait for or wake another every 1,024 accesses or sooner only visit a line, and
  do not contend for it unless it is a lock.
- The main stack follows ulimit -s, between 1 MiB and 1 GiB. The descriptor limit is 12 lower. A
  crash leaves no core.
- posix_spawn of a missing file succeeds, and the child exits with 127.
- On arm64 a load-exclusive and its store-exclusive run as a load and a compare-and-swap, since the
  store might otherwise fail for ever. So the store succeeds if another process has changed the
  value and changed it back.
- On ppc64le under QEMU 7.2, Valgrind can abort after a fork, with a note, unless the guest boots
  with *disable_radix*.

# RUNNING TASKS

Existing names and mappings are read from /proc. A thread that starts while memrec attaches is
counted once. Each thread takes a descriptor for each event and CPU; memrec raises its own limit,
and not the command's. With *-a* and *-C* the idle task is "swapper", which the timer leaves out.

A cgroup is a path, or a name as in /proc/PID/cgroup. It is of version 1's perf_event hierarchy if
that is mounted, and else of version 2. All events are recorded in each, and _COMMAND_ is not put
there. A task may move in, so the trace has all processes' names and mappings.

SIGINT and SIGTERM end the recording. If all targets end first, _COMMAND_ gets SIGTERM. Without a
command's own status to pass on, memrec ends with 0.

Each CPU has a ring of up to 4 MiB, or 64 MiB with *-g*, and less where locked memory is short. A
size given with *-m* is rounded up to a power of two, at most 1G, and is used or refused. Lost
records include samples that were dropped before the ring. Before Linux 6.0, those at the very end
are not told.

# THE WINDOW

The latest request wins, but *-D* _MS_ holds the window shut for so long, whatever the program asks.
*--duration* counts from the first opening. When it or *stop* ends the command, memrec says so,
waits for all its processes, and never sends SIGKILL.

*--control* answers as perf does, with "ack\\n\\0", once the change is made. Other commands than
*enable*, *disable*, *ping* and *stop* get "nak\\n\\0" and a message.

Counts are those of the windows, and so is *duration_time*. *-I* prints no interval in which the
window stayed shut.

callgrind's macros work only with *--source sim*. START_INSTRUMENTATION and STOP_INSTRUMENTATION are
like MEMREC_START() and MEMREC_STOP(). ZERO_STATS discards what came before. TOGGLE_COLLECT is as
with callgrind's --collect-atstart=no: the first discards what came before, and the second pauses.

When the simulator's window opens, the caches and TLBs are as a whole simulation would have left
them, pages that exist take no fault, and the shortest region is counted whole. Without *-c*, its
first few hundred samples are taken more densely. There are these exceptions:

- A line is put only in the caches of the thread that used it last, and shared memory only in those
  of the processes that used it. Contention takes a few turns of each thread to show.
- Lines that are a multiple of 16 GiB apart share their time of last use.
- With *--numa-nodes* everything is simulated, and only the counting pauses, because pages are
  placed by first touch. The same holds for short gaps between windows.
- A process that is running when another closes or opens the window follows within a few
  milliseconds.

# HEAP DATA

The shim is preloaded ahead of anything in LD_PRELOAD. It covers:

- malloc, calloc, realloc, memalign, aligned_alloc, posix_memalign, valloc, pvalloc and free
- every form of C++'s new and delete
- anonymous mmap, with mremap and munmap, also through syscall(), except the allocator's own
- the allocators' other names for these: glibc's \_\_libc\_\* and free_sized, jemalloc's \*allocx,
  tcmalloc's tc\_\* and mimalloc's mi\_\*. A block from tc_new has no site.

Allocators that are linked in are looked for in the program, its libraries and their debug files: a
static glibc, jemalloc with any prefix, mimalloc, tcmalloc, and a malloc that the program defines.

Natively, a program loses no allocation by closing its descriptors, exiting at once or crashing. If
memrec falls behind the program waits for it, and if memrec ends the program runs on. Only blocks
that a sample touched are stored, and those that are live at a fork. memrec's memory follows the
number of live blocks. Outside x86-64, callers are found with libgcc's slower unwinder.

The environment gains LD_PRELOAD, natively MEMREC_HEAP, and LD_LIBRARY_PATH if memrec's path has a
space. A path with a colon cannot be preloaded, and the loader of a 32-bit child warns that it
ignores the shim. *--heap* is refused for events whose clock the kernel cannot relate to
CLOCK_MONOTONIC. A command that is setuid, or stripped and static, gets a note.

## Ways round the shim

- A program that gets the allocator's own free from dlsym, or in a library loaded with
  RTLD_DEEPBIND, is still seen: the shim points the allocator's dynamic symbols at itself.
- mi_heap_destroy ends that heap's blocks. Resetting or destroying an arena of jemalloc ends all
  blocks from malloc, since jemalloc does not tell which are the arena's.
- If a program is linked with an unknown function of another allocator, or may not change the loaded
  symbols, memrec records no blocks from malloc, and says so.
- If the addresses of a block that seems to live are handed out, all its samples lose their site.
- Memory that is mapped by a bare system call, by shmat, or within the C library ends the blocks
  there. The simulator sees exactly what each call replaces. Natively, the kernel's record includes
  the neighbours that the mapping was joined with, so their mmap blocks end too; and a bare mremap
  goes unseen.

## Pools and uprobes

A C++ or Rust name has its scopes, as in *--alloc-fn util::Arena::take*. "this" is argument 1, but
with DWARF the default passes over it. A name that is not found gets a note. *--free-fn* takes its
argument for a pool if *--alloc-fn* had it for its first. With Valgrind's requests, the site is the
function with the request, or its caller if it has several.

memrec defines its uprobes in tracefs, which it mounts for itself if need be, and removes them at
the end.

- The timer leaves out the kernel's time for traps and interrupts. A little remains in the allocator
  and its callers.
- A program that a script starts is watched only from some milliseconds after its start, with a
  note.
- If memrec falls behind, all blocks that live then lose their sites, with a note.
- A function that ends in a jump to another library is seen to return only where it is called
  directly.

## memrec.h

Any thread may use the macros. Each evaluates its arguments once and keeps errno. On any system but
64-bit Linux on x86, Arm or POWER, only the arguments remain. A name lies over earlier ones, and a
forked child inherits it. Natively, a block has more callers than its site only with the shim, which
*--no-heap* keeps out.

A program learns of memrec in one of these ways:

- When simulated, by a request to Valgrind, which other tools ignore.
- On the command line, from the variable MEMREC_LINK.
- When the command starts it, even with env -i, from its timer slack, to which memrec has added up
  to 355 ns. A real-time process has none.
- With *-p*, from memrec, which writes 16 bytes to the header's own variable. That needs the right
  to attach a debugger, and is not done under a seccomp filter.

Natively it then talks through an abstract socket and shared memory, and keeps no descriptor open.
It believes only its own user and root. In a setuid program, or another network namespace, the
macros do nothing.

# COUNTING

Without *-e* and *-M*, *--stat* counts task-clock (cpu-clock for whole CPUs), context-switches,
cpu-migrations, page-faults, cycles, instructions, branches and branch-misses. With *-d* it also
samples memory accesses. An unknown name in *-e* is an error.

The result goes to stdout, or to stderr with *-o -*. With *-I*, CSV has one header and JSON comes
once, at the end; a slow reader delays the text, not the readings. *-A* also works for a command or
a process. *memrep export --to perf* drops the readings, and says so.

A count is scaled by time enabled / time running, for each CPU and thread before any sum. Where
tasks only slept, perf shows "not counted" and memrec 0. On a hybrid CPU, and with *-A* or *-C*, a
task's count is scaled only to the time that it spent there, which a dummy event on each CPU
measures. The dummy is read just before the counters, so time that falls between the two reads shows
in the next interval.

*duration_time*, *user_time* and *system_time* are always stored, in ns. The last two are for the
whole run only: the command's from getrusage, and those of running targets from /proc, in clock
ticks. They are not counted for a command with a window, a target that is gone at the end, or a
target with *-C*.

A counter does not tell when a privileged program has taken it away. So memrec also follows the
tasks' execs, with a dummy event and a ring of 128 KiB on each CPU. It says so if it lacks the
descriptors or the locked memory.

A system or uncore PMU counts on the CPUs of its cpumask, with or without *-a*, and its scale, unit
and per-pkg files apply. An event with a snapshot file, such as *msr/cpu_thermal_margin/*, is a
level: it is read at the end, and *-I* is refused. Intel's events with *any=1*, such as
CPU_CLK_UNHALTED.THREAD_ANY, count both threads of a core, and need the same permission as *-a*.
Without it they are not supported, and the rest is counted.

_EVENT_*:R* is sampled precisely, at the catalogue's period; *-c* and *-F* change that only with
*--stat* alone. Its samples hold no data address or level, and are an event of their own in reports.
Where every sample says 0, the CPU or kernel gives no retire latency, and the event is not
supported. The simulator gathers none.

## Groups

It is an error if the kernel refuses a group given with *-e*, unless it is weak. The events of a
metric and its threshold form one group if they fit, and the metric is worked out from that group.
Metrics share a group where it has room, and an event that is in several is listed for each. Events
are spread over groups if they do not fit, if the kernel refuses them together, or if
*MetricConstraint* says so. What fits is:

- Intel: the catalogue's *Counter* lists (without them, 4 counters), and the fixed counters. *slots*
  leads the topdown events, and is added if need be.
- AMD: 6 counters.
- POWER: the PMC in bits 19:16 of the code. PMC5 and PMC6 take run instructions and run cycles.
- Arm: 6 counters, and one for cycles.
- i.MX8 DDR: 3 counters, and one for cycles.
- Others: the catalogue's *Counter* lists, or 4.

On x86 the NMI watchdog holds one counter. With *--sysfs*, *--dry-run* takes it to be on, unless
*--procfs* tells. *--dry-run* does not show the dummy events.

# CATALOGUES

*memrep stat* takes the same options, and they take precedence over what a trace keeps. A definition
replaces an earlier layer's of the same name and PMU. Values may be strings or numbers. Reading them
needs a build with libjansson.

*--catalog* takes Linux's tools/perf/pmu-events, the kernel's top directory, one architecture's, or
one model's. Its mapfile.csv maps the CPU to a model. Files in sys directories describe system PMUs,
and apply where their *Compat* matches the PMU's identifier in sysfs. perf's lpm\_\* metrics are
there only once perf has been built in that tree.

arch/common, where Linux has it, applies to every CPU, and a model's own definitions replace it. It
holds the generic and software events, and perf's default metrics, for *-M Default*. Of its tool
events, the three times can be counted. The others, such as *num_dies*, are parameters.

An event's name works in *-e* as _NAME_, *cpu_core/*_NAME_*/* or *cpu_core/*_NAME_*,cmask=1/*. It is
sampled with its *SampleAfterValue* unless you give a rate, and precisely if it has a data address.
The term *cpu=* works in a formula too.

*--retire-latency* warns if the defaults were measured on another model. A file in the model's
directory whose name ends in retire_latency.json or retire-latency.json is read without asking.

## Parameters

A parameter comes from *--param*, else from *--board*, else from the recording. Where the machine
tells them, memrec finds *smt_on*, *core_wide*, *num_cpus*, *num_cpus_online*, *num_cores*,
*num_dies*, *num_packages*, *slots*, *has_pmem* and *system_tsc_freq*. *target_cpu* is 1 when whole
CPUs are counted, or when saved output has cpu-clock and no task-clock.

A board file has one _NAME_ = _VALUE_ a line, or is a JSON object. A colon, semicolon, comma or tab
may stand for the equals sign. Titles, blank rows and comments after # are skipped.

A value is a number such as 800000000, 8e8, 800\_000\_000, 800M or 0.8 GHz, or *on* or *off*. A
single point is always a decimal point. 800,000 is refused, as its comma could mean either. So is a
value that the name rules out: a frequency (\_hz, \_freq, \_clock) of 0 or less, a negative size or
time, half a die, or *smt_on=2*.

# THE COMMAND

_COMMAND_ inherits the streams, descriptors, environment, limits, signal mask and dispositions that
it would have without memrec, but for what HEAP DATA describes. Processes that it leaves behind get
0.1 s more, and then run on unrecorded. To see them, memrec adopts the command's orphans, so their
parent is memrec and not init while it runs.

Ctrl-C reaches the command from the terminal, and the trace is finished when the command ends. A
signal sent to memrec is passed on, except those of job control and of faults. So one that a process
sends to the whole group may arrive twice.

If the command is a privileged program, memrec says so at once. If a child is, memrec names it at
the end.

A whole run that ended with 0 adds nothing to a report. The end of a perf.data, or of a trace from
release 0.1, is unknown, and *memrep info* says so.

# THE TRACE

- Its mode is 0600. While one memrec writes a file, a second on the same machine is refused that
  name before its command starts. If the file is removed or replaced all the same, as from another
  host, memrec says so at the end, with 125.
- A character device, a FIFO or /dev/fd/N is written in place, but never a terminal. A symbolic link
  to a file is refused.
- With *-o -* or *-o /dev/stdout*, the command's stdout goes to stderr.
- Appending the symbols reads the trace back: from a copy in *TMPDIR* for a pipe, and not at all for
  a device.
- A new file has no name until it replaces the old one, so a killed memrec or *memrep -o* leaves
  nothing behind. Without O_TMPFILE, as on NFS, it is .memrec-XXXXXXXX meanwhile, and SIGKILL leaves
  that.

## When something fails

The disk is full at the start, or the simulator cannot load the program
	125. The command does not run, and _FILE_ and _FILE_.old stay.

The disk fills, or the pipe closes
	125, once the command has ended. What was written can be read.

The pipe's reader stalls
	memrec waits, and still passes signals on. After SIGINT, SIGTERM or SIGHUP it gives up, with 125,
	on a reader that takes nothing for 3 s.

*TMPDIR* is full
	A piped trace gets no symbols, with a note.

The command, or the simulator that runs it, is killed
	The trace is finished, and memrec ends by the same signal.

The simulator fails, or runs out of memory or mappings, in any process
	125, with the cause. The trace is finished, and is marked incomplete.

memrec runs out of memory
	125, once the command has ended. The trace reads as one that was cut, less about its last second.

memrec is killed
	The command runs on, unrecorded.

## As root

- In a folder that others can write, memrec and *memrep -o* refuse another user's symbolic link or
  FIFO, anywhere in the path of the output or of *TMPDIR*. The user who ran sudo is not another
  user.
- _FILE_ and _FILE_.old are replaced, never opened, so a link at either changes no other file.
- Of a target's files, only regular ones are opened. A JIT map is saved only if it is no link and
  has one name. If the process was seen running as a user, the map must be that user's, or root's
  and readable by all.

# EXIT STATUS

*memrec* ends as _COMMAND_ did, or else with:

*125*
	*memrec* failed, or its command line is wrong. A command that has started still runs to its end.

*126*
	_COMMAND_ cannot be run.

*127*
	_COMMAND_, or its #! interpreter, was not found.

# ENVIRONMENT

*PATH*
	Where _COMMAND_ is looked for.

*OMPI_COMM_WORLD_RANK*, *PMIX_RANK*, *PMI_RANK*, *MV2_COMM_WORLD_RANK*, *PALS_RANKID*,
*SLURM_PROCID*
	The process's rank, for the name given to *-o*.

*NO_COLOR*
	Turns colour off, unless it is empty or *--color=always* is given.

*TMPDIR*
	Where temporary files go.

# FILES

_memrec.data_
	The trace, unless *-o* names another. An earlier one is kept as _memrec.data.old_.

_/proc/sys/kernel/perf\_event\_paranoid_
	Limits what users may sample with the PMU.

_PREFIX/libexec/memrec/_
	The simulator, memrec-PLATFORM, and the allocation shim, libmemrec-heap.so. PREFIX is the parent of
	the program's folder. The simulator links Valgrind's core, and takes its licence: the GPL, version
	2 or later, and from Valgrind 3.26 version 3 or later.

_PREFIX/share/memrec/_
	Copies of the built-in catalogues, example programs, and boards for *--board*.

# SEE ALSO

*memrep*(1), *perf-record*(1), and the manual in _PREFIX/share/doc/memrec/_.
