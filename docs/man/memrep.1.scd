memrep(1)

# NAME

memrep - show which memory level served a program's accesses

# SYNOPSIS

*memrep* [_VIEW_] [*-i* _FILE_]... [*--sort* _KEYS_] [*--fields* _FIELDS_] [_OPTION_]...

*memrep top* [*-p* _PID_ | *-a* | *-i* _FILE_] [_OPTION_]... [*--* _COMMAND_...]

# DESCRIPTION

*memrep* reads traces from *memrec*(1) and perf.data files, and shows which level (L1, L2, L3, local
or remote RAM) served each function and each variable. Without arguments it prints an overview.

A view chooses the kind of report. Keys, given to *--sort*, group the samples into rows. Fields,
given to *--fields*, add columns.

Each report says whether its samples came from hardware, software events or the simulator. Results
go to stdout and warnings to stderr.

# VIEWS, OPTIONS, KEYS AND FIELDS

Options follow *perf report*. perf's *mem report*, *c2c report*, *script* and *annotate* work as typed,
or are refused with the way to do it here.

; TABLES

# EXAMPLES

Every level and function:

```
memrep --sort=mem,sym
```

The data that came from RAM, with the 99th percentile of its latency, as CSV:

```
memrep --level RAM --sort=object --fields=p99 --format=csv
```

The data at fault, and what to change:

```
memrep advise
```

A struct's hot fields, and a reordered or split definition to paste:

```
memrep layout particle
```

Watch where a running process spends its time, refreshed every second:

```
memrep top -p 1234
```

Fail a CI job if the memory cost grew by more than 5%:

```
memrep diff old.data new.data --fail-if 'cost>5%'
```

# INPUT

A file's kind is told by its content. Without *-i*, a pipe on stdin is read if there is no
_memrec.data_ or _perf.data_. Streams and compressed data are copied to a nameless file in TMPDIR,
which needs room for the uncompressed size. Records and header features from a newer perf or another
tool are skipped with a warning. The symbols that simpleperf embeds are not read.

*Leader sampling* (*-e '{a,b}:S'*)
	As in perf, each counter that has grown since the sample before gives a sample of its own
	event, with the growth as its period. The address, level and latencies stay with the leader. A
	file recorded with *--overwrite* shows only the leader, with a warning.

*perf stat record*
	The counts are treated as memrec's own, and *duration_time* is always there. *-A*, *--per-core*
	and the like give each CPU, and *--per-thread* only the sum. Old versions of perf stored a CPU's
	position in the event's list, so with *-C* the CPUs count from 0.

*User registers*
	A clock's data addresses need the binaries, and the mappings that *perf record -d* records.
	*export --to memrec* keeps them for good. memrep cannot test where the recording machine's
	interrupts landed.

*Damage*
	memrep fails only if the list of events at the start of a perf.data is unreadable. With
	*--threads*, damage to one file does not affect the others. Where damage looks like a new record
	every few bytes, some bytes are passed over unread and count as damaged. A count that lost one
	of its CPUs or threads is "not counted". memrec's own traces have checksums.

*Several files*
	Binaries with one build ID are one binary. Events of one name and source are one event, whatever
	their rates. Those that cannot be added up have (ldlat=N), (l3missonly), (by cycles),
	(no latencies) or (no periods) after the name. JSON's *outcome* and its like describe the worst run.

# OUTPUT

On a terminal, tables fit the width. A long name first loses what says least: template arguments
and parameters, an allocation site's function, namespaces, a call chain's far end, the class, and only
then its middle. Names that would look alike keep the words in which they differ, or get a number (~2).
Numbers are never cut. If that is not enough, columns are left out, and a line below names them. A pipe
or a file gets every column, and whole names except on the first screen; one of over 60 columns widens
only its own row.

Colour marks headings, shares of 25% and more, findings, simulated figures, and flagged or missing
metrics. TERM=dumb turns it off. *--no-pager*, or a pager of "cat", turns paging off, and so does a
pager that fails. Warnings appear after you leave the pager. CSV, JSON and exports are never paged or
coloured. When the reader of the output stops, memrep ends at once through SIGPIPE.

Rows fall by cost, then by period, then by their keys. With *time* as the first key, or in
*--hierarchy*, they are in order of time. In CSV, a name that starts with =, +, - or @ gets a leading '.
An option that the view has no use for gives a warning, or is wrong usage where a script would depend
on it: *-o*, *--to*, *--weight-by*, *--fail-if* and *-M*.

*script -F* takes perf's comm, pid, tid, cpu, time, period, event, addr, data_src, weight, ins_lat, ip,
sym, symoff, dso, srcline, phys_addr and data_page_size, which come in that order, and then any key.
*-F +object,-dso* changes the usual ones. A caller's address is the process's own, where perf gives
the offset in the file.

# LEVELS AND OTHER VALUES

*mem*
	L0, L1, LFB/MAB, L2, L2 MHB, L3, L4, Memory-side cache, Any cache, Local RAM, Remote cache,
	Remote RAM, Remote, PMEM, Remote PMEM, CXL, Remote CXL, I/O or Uncached, then hit or miss; or
	N/A. *--level* takes these in any case, and RAM (local and remote), remote and miss.

*activity*
	user, page fault, system call, or kernel for other work there.

*addr_kind*
	exact; next node, the one that a chase went on to; base only, which names just the object; or none.

*node*, *socket*
	Those of the CPU. A simulated trace's CPUs and nodes are the model's.

*cgroup*
	Needs Linux 5.7 or the simulator, and from perf *--all-cgroups*. SPE's samples have none.

# TIME

*--time* counts from the command's exec or the attaching, and leaves STOP out. Either end may be
empty, and several spans go between spaces. Bare numbers of the size of the recording's clock, which
*-D* shows, are taken for that, STOP included. If they fit both ways, the clock holds and memrep warns.
A unit (s, ms, us, ns) always means since the start. Beside a timer, a span with the last third of an
instruction's measured time gets the last third of its simulated samples.

Two phases differ in a third of their functions, data or levels. A phase is at least about 4% of the
run, and work that takes turns five times or more is one phase. Beyond 32,768 samples the shares are
estimates. At most five are listed, and none for several files or a run of under 20 ms.

Simulated code without any access has samples too: they are among the loads, with the level N/A and a
period of 0. The time of what memrec's *-t* or *--ldlat* left out counts in the total, and is
*unsampled_modelled_seconds* in JSON's *provenance*. Kernel time that could not be sampled is
*unsampled_kernel_seconds*. Modelled time is not used beside samples that lack it, nor beside a clock
that cannot be joined. A join shares out measured time by modelled time, or else by cost.

# NAMES

## Binaries

A binary is looked for in this order. Steps 2, 4 and 5 need a recorded build ID.

. At the recorded path, under *--symfs* if given.
. In perf's build-ID cache and _/usr/lib/debug/.build-id_, first under *--symfs*, and in its _.debug_.
. By base name, at the top of *--symfs* or beside the trace.
. By base name in the current directory.
. As its debug file alone.

Only regular files are opened, and DEBUGINFOD_URLS is ignored. Without a build ID, a file is refused if
its architecture or code segment does not fit, or if it has a system path and the trace is from another
host. It is also refused if it was modified after the recording or has another inode, unless it was
copied along with the trace: within ten minutes from another host, or within two seconds and into the
same directory on the recording's own. Different such files at one path are "prog" and "prog (2)".

A debug file is found by build ID, or by .gnu_debuglink beside the binary, in _.debug/_ there, or under
_/usr/lib/debug_. MiniDebugInfo (.gnu_debugdata) needs liblzma. DWARF 4 and 5 may be compressed with zlib or zstd, shared
by dwz, or split into .dwo files. PLT stubs read memcpy@plt; on ppc64, only where the linker named them.
Fortran's plain names (step\_), and OpenMP regions of clang before 17, are readable only with DWARF.
A static variable loses what the compiler added to its name, as in calls.0. Big-endian ppc64's function
descriptors are followed to the code. Missing binaries share one warning, and only those with samples count.

memrec copies binaries of up to 8 MiB outside _/usr_ and _/lib_ to memory, 128 MiB in all, and keeps up to 4096
others open. It also holds the roots of the last 16 chroots or namespaces, and the _/tmp_ of a process that made
code. With *-p* it may take 0.1 s to open what another thread than the first has mapped.

## The kernel and the vDSO

Names come from the first of *--vmlinux*, *--kallsyms*, _/proc/kallsyms_ (if kernel.kptr_restrict allows),
perf's cache, and a vmlinux in _/usr/lib/debug_, _/lib/modules_ or _/boot_. All but *--kallsyms* must have
the recorded build ID. A reboot does no harm, unless the address of \_text was hidden from the recorder:
then only a list from the same boot serves.

Variables need a vmlinux or CONFIG_KALLSYMS_ALL. A module needs a list that has it at the recorded
address, and from Linux 6.4 on its variables mostly lie outside its mapping and have no names. The vDSO
is named from memrep's own or perf's cache, by the recorded build ID. perf's pipes lack that, and
memrec records it only for processes of its own word size.

## Generated and moved code

Each line of _/tmp/perf-PID.map_ has a start and a size in hex, then a name; other lines are skipped.
With *--symfs* it is read from below there. A map older than its process is refused. So is one for
another host's trace, unless it is below *--symfs*, or everyone may read it and all its entries lie
where that process made code. A forked child inherits its parent's names. memrec reads the map when the
recording ends, in the process's own namespaces.

Code that a program copies to huge pages keeps its names if it is the program's, or a library's that was
loaded before libc, or if _/proc_ still had the rest of the binary when memrec saw the copy or a recorder
attached. Otherwise it is "anon".

## Heap blocks

Without DWARF a site is its function, and without symbols binary+0xoffset, with "under function" if a
caller has a name. After realloc the site is that call. A forked child keeps its parent's blocks until
it frees them or execs. A function that ends in "return malloc(n)" is the site even where that became a
jump, unless it was called through a pointer; with several such jumps the line is its first.

*data* gives the variable's own line where the site is in a header or serves several lines. Blocks
without names are told apart (#1, or "from main (a.c:41)") only if they have 4 KiB or more and live at
the same time. Blocks from one call in a loop share a name, and a table that grows by different paths
may have a name for each.

A managed heap is told by how its runtime maps it, and [Go heap] includes the goroutines' stacks. These
stay "anon": HotSpot's metaspace, code cache and card tables; the heap of a JVM that was already running,
above 32 GiB, unless it is ZGC's; V8's code, array buffers and heaps with compressed pointers; Go's arenas
at a random address, unless the kernel lets Go name them. So does a stack that the program allocates itself,
or one of an odd size.

## Types

Typedefs are seen through, unless the struct has no other name. Inherited members belong to the derived
class, and a hole is (padding). At most four of a union's members are named, and none that only pads it.
A Rust enum's tag is (tag). A Fortran array's bounds are in its descriptor, and fixed arrays are written as
in C: real :: a(3, 7) is real(kind=4)[7][3]. Heap and stack data have no type where paths through the function
disagree, or on x86-64 in a build without Zydis.

# CALLERS

In *-g*'s words, *graph* gives shares of the event and *fractal* of the parent line. *flat* and *folded* show
each chain whole, with every recursive call. A bare *-g* shows three callers of even the smallest row, and ends
a branch six frames after its last fork. If over 5% of the chains break off early, the report says so, since
outer callers then get too little. *c2c -g* weighs callers by their accesses to the line.

Under *--children* only keys about code change from frame to frame, and filters on code choose among the
frames: *--children -S main* shows main's share of the whole. In a table, Self is the row's own share, and
the other figures take in its callees.

On POWER, memrep may need the binary to tell which of the kernel's first two callers is a true one.
Stacks are unwound for x86-64, i386, arm64 and ppc64, on any machine that has the binaries, by .eh_frame
or .debug_frame. Frame pointers serve in Go, in generated code, and beyond the copy while the tables vouch for
them. A chain is [truncated] if the stack is deeper than its copy, a binary is missing (give *--symfs*), code
has no tables (build with -fasynchronous-unwind-tables, or install its debug file), the kernel could not copy
the stack, or it goes on elsewhere, as below a signal stack.

# ANNOTATE AND LAYOUT

_SYMBOL_ is a raw name, or a demangled one without parameters, whose scope may be left out. All its sampled
overloads and clones are shown, or for an inlined function those that hold it. A name without samples exits
with 1 and suggests others. Stretches without samples, or below *--percent-limit*, are folded. Without the
binary or a disassembler, only the sampled offsets are shown. arm64's rarer instructions, and most of SVE,
read ".inst". An instruction gets its *origin* if it has 1% of its function. Where the functions shown have over
65,536 samples, footprints are estimated from an even part of each instruction's.

Source files are looked for below *--symfs*, then where they were compiled; one newer than the binary gives a
warning. Only files with a compiled language's ending are shown, and headers without one below _include/_. If
the trace is another host's and the binary is not at its recorded path, a file must also be below *--symfs* or
a *--source-map*, or readable by everyone.

Without _TYPE_, *layout* draws the costliest struct and up to four more above 0.5%, and of one over 512 bytes
only the sampled fields. Lines have the recorded machine's size, or the smallest of several. Overhead is a
share of the run's time, or else of all events' latency or samples. There is no proposal for a struct with a
member aligned to a line, nameless bit-fields or virtual bases, nor for a Rust enum; and Rust keeps an order only
under #[repr(C)]. A proposal lacks \_Atomic before DWARF 5, and Fortran's sequence and bind(c).

# C2C

The table has 20 lines, and the offsets of 5. A line has the size of its own input's machine. Private memory is
one line for each process, and user and kernel accesses count together. A HITM is remote if its level is, unless
it is 0 hops away or from POWER7's own chip. A verdict needs 3 contended samples that point its way.
The lines that are examined may have 160,000 different accesses; the others get a note if they cost over 1%.

A timer's samples have an empty *contention*, and beyond half a million of them evenly spread stretches are
judged. In a joined trace, a line that both sources saw is listed once, with the measured time. A finding of
*advise* needs 10 samples, or 15 of a timer, or 6 for a timer's sharing. Neither view gives an all-clear on fewer
than 1,000 samples, nor on memory that processes shared in a simulated trace of release 0.1.

# DIFF

Totals are exact for the keys and filters *sym*, *symoff*, *srcline*, *symline*, *srcfile*, *inline*, *dso*, *pid*,
*op*, *--event*, and *comm* unless a thread was renamed; but not if a process was killed outright. An exact change
is noise within 1% of the row, within 5% of it if that is under 0.1% of the total, or within 1,000 accesses or
10,000 cycles. The system's binaries are allowed 50,000 accesses or 500,000 cycles more.

Modelled time is scaled up from short bursts, which any change moves. A row is allowed 3% of the geometric mean
of itself and the total, and more if few bursts met it. Changing only the environment or what ran before moved the
totals of sort, gzip and ls by at most 0.2%, and that of a program with short, rare chases by 6%. Under *any:*, a
doubtful change counts in rows that have 1% of the total beyond their noise, or that move the total by 5%.

A row that is gone and one that is new are a renaming if their costs are within a quarter of each other, or within
the noise. Two lines of one function that exchange their costs look as if they had changed places. The
rows [kernel, not sampled] and [not recorded] hold time without samples, and are in the total unless there is a filter.
In a joined trace only the timer's rows have seconds. Events that are not all memory accesses have no total of
accesses: choose one with *--event*. The runs did different work if their accesses differ by more than 2% and the noise.

A trace is incomplete if it is cut or damaged, processes outlived the command or ran unsampled, or AUX data was
truncated or collided. That a perf.data does not say how its run ended is no obstacle. Release 0.1's simulator did
not see software prefetch, non-temporal stores or huge pages, so its trace gets no verdict if over 1% of its cost is
in steps of several pages, or if the other has thp=always.

# HTML, TUI AND TOP

The page holds at most 1,500 functions, 1,500 objects and 6,000 pairs of them, divided among the events; heat maps of
10 objects that span 4 KiB; 12 contended lines with 128 uses each; and 600 intervals of the first file with counts.
It says what the rest amounts to. A heat map leaves out gaps of 4 MiB between blocks, uses strides from 128 bytes to
16 MiB, and of several files shows the one with most of its samples. *html -i* also takes saved output of perf stat,
and *html OLD NEW* needs files, not pipes.

The page has code and callers for the 100 costliest functions with 0.1% or more, and for those of findings, with 10
instructions each; 40 structs; and 2,500 boxes of the flame graph. A line's text goes in if it has 1% of its function and
0.02% of the run, or a finding names it, but not from a file that is newer than its binary or the trace.
Footprints come from at most 262,144 samples. A shortened name is whole in its tooltip, up to 2,000 columns. Each table and
the flame graph is one Tab stop: arrows move, Enter chooses or zooms, and Escape zooms out.

In a narrow terminal the browser spells levels with a letter for each tenth: 1, 2, 3, f (fill buffer), R (local
RAM), c (remote cache), X (remote RAM), o (other) and m (miss). With the trace on stdin it reads keys from
_/dev/tty_. Outside a UTF-8 locale, bars are # and other characters beyond ASCII are ?.

*top*'s window holds at most 524,288 samples, 32 MiB of them, and 524,288 changes of mappings, tasks and allocations.
Of a process with over 65,536 mappings, old ones of data lose their names. Its memrec grows with each different binary
that runs. Once the window has moved, unsampled kernel time and the join of *timer,sim* are left out. A container's JIT map
and another machine's binaries may be out of reach; with *-i*, their names arrive with the trace's end. The last picture
stays while no samples come, a finished trace is shown whole, and after a failure top ends with 1. The cursor follows its
row until Home, and *i* shows memrec's notes and the command's last output.

# EXPORT

The output replaces a file only when it is complete, and may not be an input. *memrec* and *perf* convert one input whole,
and refuse filters. Neither keeps what memrep does not read of a perf.data, such as branch stacks.

*pprof*
	*accesses* is the sum of the periods of samples with a level, where those count accesses or operations. *cpu* is in
	nanoseconds. Simulated latency has the unit modelled_cycles, and beside other samples the simulated ones have values of
	their own, such as *simulated_samples*. The comments give the source, machine, losses and warnings.

*folded*
	The event is that of *--event*, or else the first screen's; modelled time is of loads and stores together. Time ends in
	page_fault, system_call or kernel where it was spent there, and a timer's lines have no level: for a joined trace's time by
	level, add *--event simulated/loads/ --weight-by time*. In names, ; becomes : and a space \_. A simulated level ends in
	\_(simulated). Code without a symbol is its binary in brackets, and in pprof libfoo.so+0x1234.

*csv*
	The key *source* is called *power7_source*. Up to eight threads hold 16 MB of text each, so memory does not grow with the trace.

*perf*
	The file has samples, call chains, exact-IP flags, MMCRA, mappings, build IDs, threads, losses and the topology. It lacks
	saved symbols, allocation sites, sizes, strides, counts, how the run ended, and what only the simulator and the timer
	record. Into a pipe it has the pipe form, which *perf c2c* cannot read. *perf c2c* warns that it finds no node for physical
	addresses, and 6.1 dies on call chains without their binaries: add *-g none*.

# METRICS

These are the exact rules of *memrep stat*, which *memrec --stat* shares. *memrec*(1) describes
catalogues and parameters.

An unknown character or function in a formula, a cycle, and nesting more than 200 deep are errors that
give the file, the metric and the position. So is an unknown name in a *--metrics* file. In a catalogue,
an unknown name is taken for a sysfs event, and a faulty metric that is reached only through a group is
missing. Conditions chain to the right, logical operators give 1 or 0, and between the two @ of an event
the backslashes may be left out.

A missing value also passes through *min*, *max* and a condition. "0 \* X" only has X counted. Where a
formula uses one unknown latency twice, its range may be wider than it need be. Linux writes
"A if has_event(E) else 0" for a metric that has no value without E. Such a metric of a catalogue is then
missing; in a *--metrics* file it is 0, as written.

For an uncore event, *aggr_nr* is its instances times *num_dies*. Where the input does not show them,
give *--param source_count=*_N_ or *--param aggr_nr=*_N_.

## Which count an event means

- X, cpu/X/, cpu_core/X/ and "X [cpu_core]" all match, as do an alias, the same terms in any order, and
  a raw code such as r21d0. Other terms, CPUs or privileges make another event.
- An event with name=N also matches a count called N.
- pmu/X:u/ is pmu/X/u. X:u stands in for X when there is no exact count, and the note says so.
- Instances of an uncore PMU are added up. Of repeats of one event, the best covered is used.
- On a hybrid CPU, a metric has a result for each kind of core that defines it, unless the counts are all
  from the other kind. A metric without a *Unit* adds both kinds up. It is missing if an event lacks its
  count on a kind that did more than 1% of the work.
- A metric with *Compat* needs a PMU with a matching identifier. Saved perf output has no identifiers, so
  there a group gives the metrics whose events are present.

## Breakdowns

The metrics of a group are drawn as a tree, and those asked for by name stay flat. A parent comes from:

- the key *MetricParent*
- Intel's groups: the members of *tma_l1_bound_group* lie under *tma_l1_bound*
- a remainder, written with metrics or with their events, or a sum
- a built-in table, for the 14 members of POWER9's *cpi_breakdown* that no formula places

Parents and parts that the group lacks are added as context. Each row has its share of the root, except in
Intel's tree, whose levels mix slots and cycles.

Linux 6.12's formula for POWER9's *lsu_other_stall_cpi* adds *dcache_miss_stall_cpi* and *emq_stall_cpi*,
which IBM's own tool subtracts. memrep computes it as written, and its note says that it is too high by
twice their sum.

# SAVED PERF STAT OUTPUT

*-i -* reads standard input. perf's options have these effects:

- -I and --summary: a set of counts for each interval, and one for the whole run.
- -A, --per-core and the like, --per-thread and -G: a set for each place, and one for all. A cgroup that
  lies inside another is not added again.
- -r: the mean, with perf's standard error as its noise.
- --append: the last run, with a note. Runs are never added up.
- --metric-only: refused, since it prints no counts.

perf has already scaled the counts, and its percentage becomes the coverage. A sum has the mean coverage of
its parts. An event that is listed twice stays twice.

The file names no CPU. Without *--cpuid*, the model is the one that defines the metrics asked for and the
most of the file's events. If several do, the error lists them.

On a hybrid CPU, a program's time on each kind of core is that of its longest-counted event there. If even
those were multiplexed, the times are taken in proportion, and the coverage shows that the counts are
estimates. Counts of whole CPUs need no correction. They are known by the header, by their places, by
percentages that add up to more than 100, or by run times that no single program can have.

*duration_time* comes from its own row, else from the lengths of the intervals, else from the footer. Every
place gets it, and it is not added over places. The run-time column cannot stand in, because it is summed
over CPUs and stops while a task sleeps. *user_time* and *system_time* come from their rows or the footer.

EVENT:R, pmu/EVENT/R and EVENT:retire_latency are mean latencies in cycles, and so is a row of the form
"mean EVENT:p samples sum". perf prints 0 when it has gathered nothing, so a 0 without samples is not
counted. Over places and intervals, latencies are averaged by the counts of their event, or else by their
samples.

Thousands may be grouped by commas, points, apostrophes or spaces, also in the Indian way. Decimal commas are
read in all three forms, even with a comma as the separator. All numbers must fit one decimal mark; if they
disagree, the message gives the line. In a locale such as fr_FR.ISO-8859-1, even perf's space between
thousands is not UTF-8.

## Which lines are counts

The last line that only perf prints gives the form and the separator: the header, a row with an interval's
time, a -j object, or a -x row that reaches to its percentage. In an excerpt without one, the last count does.
Other lines, such as the command's own output, are passed over. A count is:

- In the plain form, a value and an event, under the header or after an interval's time; without either, any
  such line. If only one blank parts the two, the event must be spelt as one: "cycles" or "mem-loads", not
  "files".
- With -x, a value, a unit and an event, in perf's order of columns. If the unit is not a usual one, or the
  separator is a space, the percentage must have its decimals.
- With -j, an object with "counter-value" and "event", at most one on a line.

A file may have colours, a title, a header row, blank rows, quotes, padding, any letter case, and missing
columns after the event. A count that a spreadsheet has rounded to 1.5E+08 is read, with a note.

A row that is surely a count but cannot be read is an error, and so is a negative time or a percentage over
100%. A line that only resembles one, or is a count of another form, is left out with a note.

If the command's last line has no line end, it runs into perf's first -x row:

- A row that starts with a time, a place or "<not counted>" is read, and a note says where the text was cut
  off. Digits in a time are an error if the next row shows them.
- For task-clock, cpu-clock and *duration_time*, the row's run time shows which digits are the count's, with a
  note. So listing task-clock first is as safe as perf's -o.
- Any other is not counted, with a note, if text comes before it, or if perf cannot have printed it (072, 3.1472).

# MEMORY

The budget of a report does not count mapped files, and needs /proc. If the system itself refuses
memory, as under ulimit -v, memrep exits with 1 and leaves no partial *-o* file. Before glibc 2.34,
such a failure inside libdw or libelf shows as missing names instead.

# EXIT STATUS

*0*
	Success, also after recovering part of a damaged file.

*1*
	Failure.

*2*
	Wrong usage.

*3*
	A condition of *--fail-if* holds. One that cannot be decided gives 1.

# ENVIRONMENT

*HOME*
	Where perf's build-ID cache, _.debug_, is looked for.

*MEMREP_PAGER*, *PAGER*
	The first that is set shows tables on a terminal (default: less -FRX). An empty value turns paging off.

*MEMREP_PROGRESS_DELAY*
	Milliseconds of work before a progress bar appears on a terminal (default: 500).

*NO_COLOR*
	Turns colour off, unless it is empty or *--color=always* is given.

*PATH*
	Where *top* looks for *memrec*, if none lies beside *memrep*.

*TMPDIR*
	Where input from a pipe is kept while it is read.

# FILES

_memrec.data_, _perf.data_
	Without *-i*, the first of these that exists is read.

_/usr/lib/debug/_
	Separate debug files.

# SEE ALSO

*memrec*(1), *perf-report*(1), and the manual in _PREFIX/share/doc/memrec/_.
