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
