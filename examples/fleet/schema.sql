-- Tables for `memrep export --to csv`, whose columns docs/export.md describes.
-- An unknown number is NULL, and an unknown text is ''.
CREATE TABLE samples (
    file String, host String, event String, source String, time Nullable(UInt64),
    pid Nullable(UInt32), tid Nullable(UInt32), comm String, cpu Nullable(UInt32), node Nullable(UInt32),
    ip String, sym String, dso String, addr String, object String, var String, dso_daddr String,
    mem String, op String, snoop String, tlb String, locked String,
    weight Nullable(UInt64), ins_lat Nullable(UInt32), p_stage_cyc Nullable(UInt32), retire_lat Nullable(UInt32),
    period Nullable(UInt64), data_src String
) ENGINE = MergeTree ORDER BY (source, event, host, file);

-- Insert here. Debian's ClickHouse 18 would read an empty cell of a number column as 0, so rows
-- arrive as text, in a table that stores nothing, and the view below passes them on.
CREATE TABLE samples_csv (
    file String, host String, event String, source String, time String,
    pid String, tid String, comm String, cpu String, node String,
    ip String, sym String, dso String, addr String, object String, var String, dso_daddr String,
    mem String, op String, snoop String, tlb String, locked String,
    weight String, ins_lat String, p_stage_cyc String, retire_lat String,
    period String, data_src String
) ENGINE = Null;

CREATE MATERIALIZED VIEW samples_load TO samples AS SELECT
    file, host, event, source, toUInt64OrNull(time) AS time,
    toUInt32OrNull(pid) AS pid, toUInt32OrNull(tid) AS tid, comm,
    toUInt32OrNull(cpu) AS cpu, toUInt32OrNull(node) AS node,
    ip, sym, dso, addr, object, var, dso_daddr, mem, op, snoop, tlb, locked,
    toUInt64OrNull(weight) AS weight, toUInt32OrNull(ins_lat) AS ins_lat,
    toUInt32OrNull(p_stage_cyc) AS p_stage_cyc, toUInt32OrNull(retire_lat) AS retire_lat,
    toUInt64OrNull(period) AS period, data_src
FROM samples_csv;
