-- Run at every start, because a file of this format may lack these tables.

-- Like `events` and `feed`, for incidents alone.
CREATE TABLE IF NOT EXISTS incident_events (
    number INTEGER PRIMARY KEY,
    time INTEGER NOT NULL,
    stream TEXT NOT NULL,
    type TEXT NOT NULL,
    body BLOB NOT NULL
);
CREATE INDEX IF NOT EXISTS incident_events_by_time ON incident_events (time);
CREATE TABLE IF NOT EXISTS incident_feed AS SELECT era, 0 AS time, 0 AS number FROM feed;

CREATE TABLE IF NOT EXISTS receivers (
    name TEXT PRIMARY KEY,
    progress BLOB
);

-- A lease ends with its process, since no other can have the file meanwhile.
CREATE TEMP TABLE leases (
    receiver TEXT PRIMARY KEY,
    holder TEXT NOT NULL,
    until INTEGER NOT NULL
);
