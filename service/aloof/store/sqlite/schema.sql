CREATE TABLE logs (
    id INTEGER PRIMARY KEY,
    name TEXT NOT NULL UNIQUE,
    base INTEGER NOT NULL,  -- Entries through this position are trimmed.
    base_chain TEXT NOT NULL,
    last INTEGER NOT NULL,
    committed INTEGER NOT NULL,
    epoch INTEGER NOT NULL,
    checkpoint INTEGER NOT NULL,
    tries INTEGER NOT NULL,
    pulses INTEGER NOT NULL,
    claim_count INTEGER NOT NULL,  -- Running totals, so that retention never has to count rows.
    reply_count INTEGER NOT NULL,
    reply_bytes INTEGER NOT NULL,
    summary BLOB,
    due INTEGER
);
CREATE INDEX unfinished ON logs (name) WHERE committed < last;
CREATE INDEX logs_by_due ON logs (due) WHERE due IS NOT NULL;

CREATE TABLE entries (
    log INTEGER NOT NULL REFERENCES logs ON DELETE CASCADE,
    position INTEGER NOT NULL,
    chain TEXT NOT NULL,
    token TEXT NOT NULL,
    revises INTEGER NOT NULL,
    body BLOB,
    PRIMARY KEY (log, position)
);

CREATE TABLE states (
    log INTEGER PRIMARY KEY REFERENCES logs ON DELETE CASCADE,
    state BLOB NOT NULL
);

CREATE TABLE blobs (
    log INTEGER NOT NULL REFERENCES logs ON DELETE CASCADE,
    name TEXT NOT NULL,
    content BLOB NOT NULL,
    PRIMARY KEY (log, name)
);

CREATE TABLE notes (
    log INTEGER NOT NULL REFERENCES logs ON DELETE CASCADE,
    name TEXT NOT NULL,
    content BLOB NOT NULL,
    PRIMARY KEY (log, name)
);

CREATE TABLE claims (
    log INTEGER NOT NULL REFERENCES logs ON DELETE CASCADE,
    position INTEGER NOT NULL,
    key TEXT NOT NULL,
    fingerprint TEXT NOT NULL,
    PRIMARY KEY (log, position),
    UNIQUE (log, key)
) WITHOUT ROWID;

CREATE TABLE replies (
    log INTEGER NOT NULL REFERENCES logs ON DELETE CASCADE,
    position INTEGER NOT NULL,
    body BLOB NOT NULL,
    PRIMARY KEY (log, position)
);

CREATE TABLE aside (
    log INTEGER NOT NULL REFERENCES logs ON DELETE CASCADE,
    epoch INTEGER NOT NULL,
    position INTEGER NOT NULL,
    body BLOB NOT NULL,
    PRIMARY KEY (log, epoch)
);

CREATE TABLE events (
    number INTEGER PRIMARY KEY,
    time INTEGER NOT NULL,
    stream TEXT NOT NULL,
    type TEXT NOT NULL,
    body BLOB NOT NULL
);
CREATE INDEX events_by_time ON events (time);

-- One row: the mark of the newest event, which outlives the event.
CREATE TABLE feed (
    era TEXT NOT NULL,
    time INTEGER NOT NULL,
    number INTEGER NOT NULL
);
INSERT INTO feed VALUES (lower(hex(randomblob(4))), 0, 0);
