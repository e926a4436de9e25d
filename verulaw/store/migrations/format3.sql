CREATE TABLE run (
    id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT,
    command VARCHAR NOT NULL,
    label VARCHAR NOT NULL,
    verus_version VARCHAR NOT NULL,
    runner VARCHAR NOT NULL,
    model VARCHAR,
    started FLOAT NOT NULL,
    seen FLOAT NOT NULL,
    ending VARCHAR,
    verdict VARCHAR,
    errors JSON NOT NULL DEFAULT '[]'
);
CREATE TABLE file (
    id VARCHAR NOT NULL PRIMARY KEY,
    text BLOB NOT NULL
);
CREATE TABLE crate (
    id VARCHAR NOT NULL PRIMARY KEY,
    root VARCHAR NOT NULL,
    flags JSON NOT NULL,
    files JSON NOT NULL
);
CREATE TABLE target (
    id VARCHAR NOT NULL PRIMARY KEY,
    run_id INTEGER NOT NULL,
    name VARCHAR NOT NULL,
    task VARCHAR,
    status VARCHAR,
    started FLOAT NOT NULL,
    seconds FLOAT NOT NULL DEFAULT 0,
    verus_runs INTEGER NOT NULL DEFAULT 0,
    calls INTEGER NOT NULL DEFAULT 0,
    prompt_tokens INTEGER NOT NULL DEFAULT 0,
    reply_tokens INTEGER NOT NULL DEFAULT 0,
    runner VARCHAR NOT NULL DEFAULT '',
    progress VARCHAR NOT NULL DEFAULT '',
    file VARCHAR NOT NULL DEFAULT '',
    "key" VARCHAR NOT NULL DEFAULT '',
    source VARCHAR NOT NULL DEFAULT '',
    diff VARCHAR NOT NULL DEFAULT '',
    annotations JSON NOT NULL DEFAULT '[]',
    open JSON NOT NULL DEFAULT '[]',
    established JSON NOT NULL DEFAULT '[]',
    notes JSON NOT NULL DEFAULT '[]',
    counterexample JSON,
    crate_id VARCHAR,
    line INTEGER NOT NULL DEFAULT 0,
    missing JSON NOT NULL DEFAULT '[]',
    FOREIGN KEY (run_id) REFERENCES run (id) ON DELETE CASCADE
);
CREATE INDEX ix_target_key ON target ("key");
CREATE INDEX ix_target_summary
    ON target (run_id, status, seconds, verus_runs, calls, prompt_tokens, reply_tokens, started, name, task, id);
CREATE TABLE model_call (
    id VARCHAR NOT NULL PRIMARY KEY,
    target_id VARCHAR NOT NULL,
    purpose VARCHAR NOT NULL,
    recorded FLOAT NOT NULL,
    seconds FLOAT NOT NULL,
    prompt_tokens INTEGER NOT NULL,
    reply_tokens INTEGER NOT NULL,
    prompt VARCHAR NOT NULL,
    reply VARCHAR NOT NULL,
    FOREIGN KEY (target_id) REFERENCES target (id) ON DELETE CASCADE
);
CREATE INDEX ix_model_call_target_id ON model_call (target_id);
CREATE TABLE attempt (
    id VARCHAR NOT NULL PRIMARY KEY,
    target_id VARCHAR NOT NULL,
    parent_id VARCHAR,
    call_id VARCHAR,
    origin VARCHAR NOT NULL,
    round INTEGER NOT NULL,
    stage VARCHAR NOT NULL,
    verdict VARCHAR,
    belief FLOAT,
    score FLOAT,
    recorded FLOAT NOT NULL,
    seconds FLOAT NOT NULL,
    review_hash VARCHAR NOT NULL,
    reason VARCHAR NOT NULL,
    diff VARCHAR NOT NULL,
    annotations JSON NOT NULL,
    review JSON NOT NULL,
    diagnostics JSON NOT NULL,
    reply VARCHAR,
    FOREIGN KEY (target_id) REFERENCES target (id) ON DELETE CASCADE
);
CREATE INDEX ix_attempt_stage ON attempt (target_id, stage);
CREATE INDEX ix_attempt_parent_id ON attempt (parent_id);
CREATE TABLE tally (
    run_id INTEGER NOT NULL,
    metric VARCHAR NOT NULL,
    bucket VARCHAR NOT NULL,
    total FLOAT NOT NULL,
    count INTEGER NOT NULL,
    PRIMARY KEY (run_id, metric, bucket),
    FOREIGN KEY (run_id) REFERENCES run (id) ON DELETE CASCADE
) WITHOUT ROWID;
CREATE INDEX ix_tally_sums ON tally (metric, bucket, total, count);
CREATE TABLE rule_use (
    rule VARCHAR NOT NULL,
    target VARCHAR NOT NULL,
    run_id INTEGER NOT NULL,
    annotations INTEGER NOT NULL,
    PRIMARY KEY (rule, target, run_id),
    FOREIGN KEY (run_id) REFERENCES run (id) ON DELETE CASCADE
) WITHOUT ROWID;
CREATE INDEX ix_rule_use_run_id ON rule_use (run_id);
CREATE VIEW run_state AS
SELECT id AS run_id,
    -- A live run sets `seen` every two seconds.
    coalesce(ending, CASE WHEN strftime('%s', 'now') - seen < 15 THEN 'running' ELSE 'interrupted' END) AS state
FROM run;
CREATE VIEW run_summary AS
SELECT id, command, label, model, verus_version, runner, state, started, seen - started AS seconds,
    (SELECT count(*) FROM target WHERE run_id = run.id) AS targets,
    (SELECT count(*) FROM target WHERE run_id = run.id AND status = 'proved') AS proved,
    (SELECT count(*) FROM target WHERE run_id = run.id AND status = 'verified') AS verified,
    (SELECT coalesce(sum(verus_runs), 0) FROM target WHERE run_id = run.id) AS verus_runs,
    (SELECT coalesce(sum(prompt_tokens + reply_tokens), 0) FROM target WHERE run_id = run.id) AS tokens,
    (SELECT count(*) FROM target WHERE run_id = run.id AND status = 'open') AS open,
    (SELECT count(*) FROM target WHERE run_id = run.id AND status = 'refuted') AS refuted,
    verdict, errors
FROM run JOIN run_state ON run_state.run_id = run.id;
CREATE VIEW target_summary AS
SELECT id, run_id, name, task,
    coalesce(status, (SELECT CASE state WHEN 'running' THEN state ELSE 'interrupted' END
        FROM run_state WHERE run_state.run_id = target.run_id)) AS status,
    started, seconds, verus_runs, calls, prompt_tokens + reply_tokens AS tokens
FROM target;
CREATE VIEW open_obligation AS
SELECT target.id AS target_id, run_id, name, json_extract(value, '$.kind') AS kind,
    json_extract(value, '$.file') AS file, json_extract(value, '$.line') AS line, json_extract(value, '$.text') AS text
FROM target, json_each(target.open);
CREATE VIEW accepted_annotation AS
SELECT target.id AS target_id, run_id, name, json_extract(value, '$.origin') AS origin,
    json_extract(value, '$.kind') AS kind, json_extract(value, '$.text') AS text
FROM target, json_each(target.annotations) WHERE status = 'proved';
CREATE VIEW diagnostic AS
SELECT attempt.id AS attempt_id, target_id, origin, json_extract(value, '$.level') AS level,
    json_extract(value, '$.failure') AS failure, json_extract(value, '$.message') AS message
FROM attempt, json_each(attempt.diagnostics);
CREATE VIEW metric AS
SELECT run_id, metric, bucket, total / count AS mean, count FROM tally;
