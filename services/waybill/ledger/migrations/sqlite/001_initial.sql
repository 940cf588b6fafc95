-- The PostgreSQL migration of the same number explains each table.

CREATE TABLE projects (
    name text PRIMARY KEY,
    last_turn text NOT NULL DEFAULT '',
    counter integer NOT NULL DEFAULT 0,
    position integer NOT NULL DEFAULT 0,
    secret text NOT NULL DEFAULT (hex(randomblob(16))),
    start_team text NOT NULL DEFAULT '',
    team_version integer NOT NULL DEFAULT 0
);

CREATE TABLE teams (
    project text,
    version integer,
    applied_at real NOT NULL,
    body text NOT NULL,
    PRIMARY KEY (project, version)
);

CREATE TABLE receipts (
    project text,
    run_id text,
    last_seq integer,
    hashes text NOT NULL,
    bodies text NOT NULL,
    PRIMARY KEY (project, run_id, last_seq)
);

CREATE TABLE commits (
    project text,
    position integer,
    stretches text NOT NULL,
    PRIMARY KEY (project, position)
) WITHOUT ROWID;

CREATE TABLE tokens (
    project text,
    number integer,
    name text NOT NULL,
    hash text NOT NULL,
    roles text NOT NULL,
    created_at real NOT NULL,
    created_by text NOT NULL,
    expires_at real,
    revoked_at real,
    PRIMARY KEY (project, number)
);
CREATE UNIQUE INDEX tokens_by_hash ON tokens (hash);

CREATE TABLE actions (
    project text,
    number integer,
    at real NOT NULL,
    actor text NOT NULL,
    action text NOT NULL,
    subject text,
    outcome text NOT NULL,
    rule text,
    PRIMARY KEY (project, number)
);

CREATE TABLE plans (
    project text,
    hash text,
    body text NOT NULL,
    PRIMARY KEY (project, hash)
);

CREATE TABLE runs (
    project text,
    id text,
    created_at text NOT NULL,
    ended_at text,
    driver text NOT NULL,
    body text NOT NULL,
    PRIMARY KEY (project, id)
);
CREATE INDEX runs_by_age ON runs (created_at);
CREATE INDEX runs_open ON runs (driver) WHERE ended_at IS NULL;

CREATE TABLE steps (
    project text,
    task_id text,
    run_id text NOT NULL,
    state text NOT NULL,
    agent text,
    lane text,
    line text,
    holds text,
    rank integer NOT NULL,
    dispatch integer NOT NULL,
    owner text,
    timeout_seconds real NOT NULL,
    wake_at real,
    body text NOT NULL,
    PRIMARY KEY (project, task_id)
);
CREATE INDEX steps_by_lane ON steps (project, lane, line, rank) WHERE lane IS NOT NULL;
CREATE INDEX steps_holding ON steps (project) WHERE holds IS NOT NULL;
CREATE INDEX steps_by_timer ON steps (project, wake_at) WHERE wake_at IS NOT NULL;

CREATE TABLE calls (
    project text,
    run_id text,
    key text,
    shared_key text,
    stamp integer NOT NULL,
    body text NOT NULL,
    PRIMARY KEY (project, run_id, key)
);
CREATE INDEX calls_shared ON calls (project, shared_key, stamp) WHERE shared_key IS NOT NULL;

CREATE TABLE paces (
    project text,
    name text,
    ready_at real NOT NULL,
    PRIMARY KEY (project, name)
);

CREATE TABLE schedules (
    project text,
    name text,
    team_file text NOT NULL,
    due_at real,
    body text NOT NULL,
    PRIMARY KEY (project, name)
);

-- The artifacts that an attempt was told of or wrote. It may read these, and name them in its reports.
CREATE TABLE grants (
    project text,
    run_id text,
    sha256 text,
    dispatch integer,
    PRIMARY KEY (project, run_id, sha256, dispatch)
);

-- One row. A ledger that finds itself at another place is a copy, and needs `waybill restore`.
CREATE TABLE origin (
    id text NOT NULL DEFAULT (hex(randomblob(16))),
    place text NOT NULL
);
INSERT INTO origin (place) VALUES ('');

CREATE TABLE inbox (
    project text,
    message_id text,
    payload_hash text NOT NULL,
    received_at real NOT NULL,
    PRIMARY KEY (message_id, project)
) WITHOUT ROWID;
CREATE INDEX inbox_by_age ON inbox (received_at);

CREATE TABLE outbox (
    project text NOT NULL,
    id text PRIMARY KEY,
    driver text NOT NULL,
    created_at real NOT NULL,
    address text NOT NULL,
    message blob NOT NULL
);

CREATE TABLE dead_letters (
    project text,
    id text,
    died_at real NOT NULL,
    address text NOT NULL,
    owner text,
    reason text NOT NULL,
    speaker text,
    message blob NOT NULL,
    PRIMARY KEY (project, id)
);

CREATE TABLE job_runs (
    project text,
    run_id text,
    job text NOT NULL,
    question text NOT NULL,
    summary text,
    PRIMARY KEY (project, run_id)
);

CREATE TABLE job_answers (
    project text,
    question text,
    item text,
    source text,
    body text NOT NULL,
    PRIMARY KEY (project, question, item, source)
) WITHOUT ROWID;
