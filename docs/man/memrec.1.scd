memrec(1)

# NAME

memrec - record a program's memory accesses

# SYNOPSIS

*memrec* [_OPTION_]... [\--] _COMMAND_ [_ARGUMENT_]...

*memrec* [_OPTION_]... *-p* _PID_ | *--tid* _TID_ | *-a* | *-C* _CPUS_ | *-G* _CGROUP_ [_COMMAND_...]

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

# EXIT STATUS

*memrec* ends as _COMMAND_ did, or else with:

*125*
	*memrec* failed, or its command line is wrong.

*126*
	_COMMAND_ cannot be run.

*127*
	_COMMAND_ was not found.

# ENVIRONMENT

*PATH*
	Where _COMMAND_ is looked for.

*OMPI_COMM_WORLD_RANK*, *PMIX_RANK*, *PMI_RANK*, *MV2_COMM_WORLD_RANK*, *PALS_RANKID*, *SLURM_PROCID*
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
	The simulator and the allocation shim. PREFIX is the parent of the program's folder.

_PREFIX/share/memrec/_
	Copies of the built-in catalogues, example programs, and boards for *--board*.

# SEE ALSO

*memrep*(1), *perf-record*(1), and the manual in _PREFIX/share/doc/memrec/_.
