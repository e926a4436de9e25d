-- A database in format 2. Never regenerate it: every later release must open this one.
PRAGMA application_id = 1447838039;
PRAGMA user_version = 2;
BEGIN TRANSACTION;
CREATE TABLE alembic_version (version_num VARCHAR(32) NOT NULL PRIMARY KEY);
INSERT INTO "alembic_version" VALUES('2');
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
    FOREIGN KEY (target_id) REFERENCES target (id) ON DELETE CASCADE
);
INSERT INTO "attempt" VALUES('b-wrong','b',NULL,'b-call','model:invariants',0,'verus','failed',0.3,2.6,1.799387173545822382e+09,0.7,'hash of i < n','invariant not satisfied at end of loop body','--- a/lib.rs
+++ b/lib.rs
@@ -3,6 +3,8 @@
 {
     let mut i = 0;
     while i < n
+        invariant i < n,
+        decreases n - i,
     {
         i += 1;
     }
','[{"kind": "invariant", "file": "lib.rs", "start": 74, "end": 108, "text": "i < n", "parent": null, "order": 0, "origin": "counter bounds", "reserve": false}, {"kind": "decreases", "file": "lib.rs", "start": 74, "end": 108, "text": "n - i", "parent": null, "order": 0, "origin": "counter bounds", "reserve": false}]','[{"obligation": "loop preservation", "clauses": ["i < n"], "holds": false}, {"obligation": "termination", "clauses": ["n - i"], "holds": true}]','[{"level": "error", "message": "invariant not satisfied at end of loop body", "spans": [{"file": "lib.rs", "start": 1, "end": 2, "line": 26, "column": 19, "primary": true, "label": null}], "rendered": "error: invariant not satisfied at end of loop body\n  --> lib.rs:26:19\n   |\n26 |         invariant i < n,\n   |                   ^^^^^\n", "failure": "loop preservation", "code": null}]');
INSERT INTO "attempt" VALUES('b-again','b',NULL,'b-call','model:invariants',0,'verus','failed',0.3,2.6,1.79938717354582524299e+09,0.7,'hash of i < n','invariant not satisfied at end of loop body','--- a/lib.rs
+++ b/lib.rs
@@ -3,6 +3,8 @@
 {
     let mut i = 0;
     while i < n
+        invariant i < n,
+        decreases n - i,
     {
         i += 1;
     }
','[{"kind": "invariant", "file": "lib.rs", "start": 74, "end": 108, "text": "i < n", "parent": null, "order": 0, "origin": "counter bounds", "reserve": false}, {"kind": "decreases", "file": "lib.rs", "start": 74, "end": 108, "text": "n - i", "parent": null, "order": 0, "origin": "counter bounds", "reserve": false}]','[{"obligation": "loop preservation", "clauses": ["i < n"], "holds": false}, {"obligation": "termination", "clauses": ["n - i"], "holds": true}]','[{"level": "error", "message": "invariant not satisfied at end of loop body", "spans": [{"file": "lib.rs", "start": 1, "end": 2, "line": 26, "column": 19, "primary": true, "label": null}], "rendered": "error: invariant not satisfied at end of loop body\n  --> lib.rs:26:19\n   |\n26 |         invariant i < n,\n   |                   ^^^^^\n", "failure": "loop preservation", "code": null}]');
INSERT INTO "attempt" VALUES('b-right','b',NULL,'b-call','model:invariants',0,'passed','verified',0.9,1.9,1.79938717354582762716e+09,0.7,'hash of i <= n','','--- a/lib.rs
+++ b/lib.rs
@@ -3,6 +3,8 @@
 {
     let mut i = 0;
     while i < n
+        invariant i <= n,
+        decreases n - i,
     {
         i += 1;
     }
','[{"kind": "invariant", "file": "lib.rs", "start": 74, "end": 108, "text": "i <= n", "parent": null, "order": 0, "origin": "counter bounds", "reserve": false}, {"kind": "decreases", "file": "lib.rs", "start": 74, "end": 108, "text": "n - i", "parent": null, "order": 0, "origin": "counter bounds", "reserve": false}]','[{"obligation": "loop preservation", "clauses": ["i <= n"], "holds": true}, {"obligation": "termination", "clauses": ["n - i"], "holds": true}]','[]');
INSERT INTO "attempt" VALUES('b-merged','b','b-wrong',NULL,'merge',0,'accepted','verified',NULL,NULL,1.79938717354583168034e+09,0.7,'hash of 0 <= i <= n','','--- a/lib.rs
+++ b/lib.rs
@@ -3,6 +3,8 @@
 {
     let mut i = 0;
     while i < n
+        invariant 0 <= i <= n,
+        decreases n - i,
     {
         i += 1;
     }
','[{"kind": "invariant", "file": "lib.rs", "start": 74, "end": 108, "text": "0 <= i <= n", "parent": null, "order": 0, "origin": "counter bounds", "reserve": false}, {"kind": "decreases", "file": "lib.rs", "start": 74, "end": 108, "text": "n - i", "parent": null, "order": 0, "origin": "counter bounds", "reserve": false}]','[{"obligation": "loop preservation", "clauses": ["0 <= i <= n"], "holds": true}, {"obligation": "termination", "clauses": ["n - i"], "holds": true}]','[]');
CREATE TABLE crate (
    id VARCHAR NOT NULL PRIMARY KEY,
    root VARCHAR NOT NULL,
    flags JSON NOT NULL,
    files JSON NOT NULL
);
CREATE TABLE file (
    id VARCHAR NOT NULL PRIMARY KEY,
    text BLOB NOT NULL
);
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
INSERT INTO "model_call" VALUES('b-call','b','invariants',1.79938717354582071311e+09,2.5,900,60,'Prove this:
fn count(n: u32) -> (r: u32)
    ensures r == n,
{
    let mut i = 0;
    while i < n
    {
        i += 1;
    }
    i
}
','invariant i < n');
CREATE TABLE rule_use (
    rule VARCHAR NOT NULL,
    target VARCHAR NOT NULL,
    run_id INTEGER NOT NULL,
    annotations INTEGER NOT NULL,
    PRIMARY KEY (rule, target, run_id),
    FOREIGN KEY (run_id) REFERENCES run (id) ON DELETE CASCADE
) WITHOUT ROWID;
INSERT INTO "rule_use" VALUES('counter bounds','two: lib.rs::count',1,2);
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
INSERT INTO "run" VALUES(1,'bench','suite.jsonl','0.2026.07.18','local','small-model',1.79938717354581427573e+09,1.79938717354814696307e+09,'finished','open','["in lib.rs: an error"]');
CREATE TABLE tally (
    run_id INTEGER NOT NULL,
    metric VARCHAR NOT NULL,
    bucket VARCHAR NOT NULL,
    total FLOAT NOT NULL,
    count INTEGER NOT NULL,
    PRIMARY KEY (run_id, metric, bucket),
    FOREIGN KEY (run_id) REFERENCES run (id) ON DELETE CASCADE
) WITHOUT ROWID;
INSERT INTO "tally" VALUES(1,'judge belief','3',0.3,1);
INSERT INTO "tally" VALUES(1,'judge belief','9',0.9,1);
INSERT INTO "tally" VALUES(1,'judge brier','',9.99999999999999916733e-02,2);
INSERT INTO "tally" VALUES(1,'judge correct','3',0.0,1);
INSERT INTO "tally" VALUES(1,'judge correct','9',1.0,1);
INSERT INTO "tally" VALUES(1,'pass@k','1',3.3333333333333337034e-01,1);
INSERT INTO "tally" VALUES(1,'pass@k','2',6.66666666666666740681e-01,1);
INSERT INTO "tally" VALUES(1,'pass@k','3',1.0,1);
INSERT INTO "tally" VALUES(1,'pass@k repaired','1',3.3333333333333337034e-01,1);
INSERT INTO "tally" VALUES(1,'pass@k repaired','2',6.66666666666666740681e-01,1);
INSERT INTO "tally" VALUES(1,'pass@k repaired','3',1.0,1);
INSERT INTO "tally" VALUES(1,'selection','as ranked',0.0,1);
INSERT INTO "tally" VALUES(1,'selection','best-of-N',1.0,1);
INSERT INTO "tally" VALUES(1,'selection','majority',0.0,1);
INSERT INTO "tally" VALUES(1,'selection','random',3.33333333333333314829e-01,1);
INSERT INTO "tally" VALUES(1,'selection','weighted',0.0,1);
INSERT INTO "tally" VALUES(1,'solved','after merging and repair',1.0,1);
INSERT INTO "tally" VALUES(1,'solved','after repair',1.0,1);
INSERT INTO "tally" VALUES(1,'solved','some raw sample',1.0,1);
INSERT INTO "tally" VALUES(1,'unchecked','',0.0,3);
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
INSERT INTO "target" VALUES('b',1,'lib.rs::count','two','proved',1.79938717354581856726e+09,4.5,3,1,900,60,'local','','lib.rs','key of two','fn count(n: u32) -> (r: u32)
    ensures r == n,
{
    let mut i = 0;
    while i < n
    {
        i += 1;
    }
    i
}
','--- a/lib.rs
+++ b/lib.rs
@@ -3,6 +3,8 @@
 {
     let mut i = 0;
     while i < n
+        invariant i <= n,
+        decreases n - i,
     {
         i += 1;
     }
','[{"kind": "invariant", "file": "lib.rs", "start": 74, "end": 108, "text": "i <= n", "parent": null, "order": 0, "origin": "counter bounds", "reserve": false}, {"kind": "decreases", "file": "lib.rs", "start": 74, "end": 108, "text": "n - i", "parent": null, "order": 0, "origin": "counter bounds", "reserve": false}]','[]','[]','[]',NULL,NULL,0,'[]');
CREATE INDEX ix_target_key ON target ("key");
CREATE INDEX ix_target_summary
    ON target (run_id, status, seconds, verus_runs, calls, prompt_tokens, reply_tokens, started, name, task, id);
CREATE INDEX ix_model_call_target_id ON model_call (target_id);
CREATE INDEX ix_attempt_stage ON attempt (target_id, stage);
CREATE INDEX ix_attempt_parent_id ON attempt (parent_id);
CREATE INDEX ix_tally_sums ON tally (metric, bucket, total, count);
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
DELETE FROM "sqlite_sequence";
INSERT INTO "sqlite_sequence" VALUES('run',1);
COMMIT;
