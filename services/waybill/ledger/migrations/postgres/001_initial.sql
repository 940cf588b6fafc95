-- Receipts are the truth. `plans`, `runs`, `steps` and `calls` are what they add up to, and can be rebuilt from them.
-- Each `body` is JSON kept as text, which holds every character; the other columns exist to be searched.

-- Every transaction locks its project's row, so a project has one writer at a time.
CREATE TABLE projects (
    name text COLLATE "C" PRIMARY KEY,
    last_turn text NOT NULL DEFAULT '',  -- a cache is valid only while this names its own last commit
    counter bigint NOT NULL DEFAULT 0,   -- the source of ranks, dispatch numbers, epochs and stamps
    position bigint NOT NULL DEFAULT 0,  -- how many receipts it has ever had
    secret text NOT NULL DEFAULT gen_random_uuid()::text,  -- signs attempts' tokens
    start_team text NOT NULL DEFAULT '', -- the hash of the team file that an orchestrator last started with
    team_version bigint NOT NULL DEFAULT 0
);

CREATE TABLE teams (
    project text COLLATE "C",
    version bigint,
    applied_at double precision NOT NULL,
    body text NOT NULL,
    PRIMARY KEY (project, version)
);

-- A row holds up to 16 receipts that one commit added to a run.
CREATE TABLE receipts (
    project text COLLATE "C",
    run_id text COLLATE "C",
    last_seq bigint,
    hashes text NOT NULL,  -- with a space between them
    bodies text NOT NULL,  -- one a line
    PRIMARY KEY (project, run_id, last_seq)
) WITH (toast_tuple_target = 8160);  -- a row that fits in a page is not compressed

-- One row for each commit that wrote receipts: the order in which a project's events are read.
CREATE TABLE commits (
    project text COLLATE "C",
    position bigint,          -- of its last receipt, among all of the project's
    stretches text NOT NULL,  -- for each run: its id, when it was created, and the first and last seq
    PRIMARY KEY (project, position)
);

CREATE TABLE tokens (
    project text COLLATE "C",
    number bigint,
    name text COLLATE "C" NOT NULL,
    hash text COLLATE "C" NOT NULL,  -- SHA-256; the token itself is shown once, and never stored
    roles text NOT NULL,
    created_at double precision NOT NULL,
    created_by text NOT NULL,
    expires_at double precision,
    revoked_at double precision,
    PRIMARY KEY (project, number)
);
CREATE UNIQUE INDEX tokens_by_hash ON tokens (hash);

-- What was done to a project outside any run, and what was refused.
CREATE TABLE actions (
    project text COLLATE "C",
    number bigint,
    at double precision NOT NULL,
    actor text NOT NULL,
    action text NOT NULL,
    subject text,
    outcome text NOT NULL,
    rule text,
    PRIMARY KEY (project, number)
);

CREATE TABLE plans (
    project text COLLATE "C",
    hash text COLLATE "C",
    body text NOT NULL,
    PRIMARY KEY (project, hash)
);

CREATE TABLE runs (
    project text COLLATE "C",
    id text COLLATE "C",
    created_at text COLLATE "C" NOT NULL,
    ended_at text COLLATE "C",
    driver text NOT NULL,
    body text NOT NULL,
    PRIMARY KEY (project, id)
);
CREATE INDEX runs_by_age ON runs (created_at);
CREATE INDEX runs_open ON runs (driver) WHERE ended_at IS NULL;

CREATE TABLE steps (
    project text COLLATE "C",
    task_id text COLLATE "C",  -- RUN/STEP
    run_id text COLLATE "C" NOT NULL,
    state text NOT NULL,
    agent text COLLATE "C",
    lane text COLLATE "C",     -- queued (the backlog), mailed or owned
    line text COLLATE "C",     -- its agent, or the hold that it waits for
    holds text,                -- what it holds while mailed or owned, as JSON
    rank bigint NOT NULL,
    dispatch bigint NOT NULL,
    owner text,
    timeout_seconds double precision NOT NULL,
    wake_at double precision,  -- its timer
    body text NOT NULL,
    PRIMARY KEY (project, task_id)
);
CREATE INDEX steps_by_lane ON steps (project, lane, line, rank) WHERE lane IS NOT NULL;
CREATE INDEX steps_holding ON steps (project) WHERE holds IS NOT NULL;
CREATE INDEX steps_by_timer ON steps (project, wake_at) WHERE wake_at IS NOT NULL;

-- The journal of effects, checkpoints and delegations.
CREATE TABLE calls (
    project text COLLATE "C",
    run_id text COLLATE "C",
    key text COLLATE "C",
    shared_key text COLLATE "C",  -- set for an effect that holds across runs
    stamp bigint NOT NULL,
    body text NOT NULL,
    PRIMARY KEY (project, run_id, key)
);
CREATE INDEX calls_shared ON calls (project, shared_key, stamp) WHERE shared_key IS NOT NULL;

-- When each rate or pause next lets an attempt start.
CREATE TABLE paces (
    project text COLLATE "C",
    name text COLLATE "C",
    ready_at double precision NOT NULL,
    PRIMARY KEY (project, name)
);

-- A row moves on to its next tick in the transaction that submits the run. Its plan is in `plans`.
CREATE TABLE schedules (
    project text COLLATE "C",
    name text COLLATE "C",
    team_file text NOT NULL,  -- of the embedded process that may fire it; empty on a fleet
    due_at double precision,  -- null while paused
    body text NOT NULL,
    PRIMARY KEY (project, name)
);

-- The artifacts that an attempt was told of or wrote. It may read these, and name them in its reports.
CREATE TABLE grants (
    project text COLLATE "C",
    run_id text COLLATE "C",
    sha256 text COLLATE "C",
    dispatch bigint,
    PRIMARY KEY (project, run_id, sha256, dispatch)
);

-- One row. A ledger that finds itself at another place is a copy, and needs `waybill restore`.
CREATE TABLE origin (
    id text NOT NULL DEFAULT gen_random_uuid()::text,
    place text NOT NULL
);
INSERT INTO origin (place) VALUES ('');

CREATE TABLE inbox (
    project text COLLATE "C",
    message_id text COLLATE "C",
    payload_hash text NOT NULL,
    received_at double precision NOT NULL,
    PRIMARY KEY (message_id, project)
);
CREATE INDEX inbox_by_age ON inbox (received_at);

-- A row goes once the broker has confirmed it.
CREATE TABLE outbox (
    project text COLLATE "C" NOT NULL,
    id text COLLATE "C" PRIMARY KEY,
    driver text NOT NULL,
    created_at double precision NOT NULL,
    address text NOT NULL,
    message bytea NOT NULL
);

CREATE TABLE dead_letters (
    project text COLLATE "C",
    id text COLLATE "C",
    died_at double precision NOT NULL,
    address text NOT NULL,
    owner text,
    reason text NOT NULL,
    speaker text,
    message bytea NOT NULL,
    PRIMARY KEY (project, id)
);

-- The runs of `waybill batch`, each noted before it is submitted. It has a summary once it has ended and all its
-- answers are in job_answers.
CREATE TABLE job_runs (
    project text COLLATE "C",
    run_id text COLLATE "C",
    job text COLLATE "C" NOT NULL,
    question text COLLATE "C" NOT NULL,
    summary text,
    PRIMARY KEY (project, run_id)
);

-- What one step (the source) said about one text (the item). Rows are only added, and outlive their runs.
CREATE TABLE job_answers (
    project text COLLATE "C",
    question text COLLATE "C",
    item text COLLATE "C",
    source text COLLATE "C",
    body text NOT NULL,
    PRIMARY KEY (project, question, item, source)
);
