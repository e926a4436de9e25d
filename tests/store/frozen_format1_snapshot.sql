-- A second run, with a crate snapshot, that the first release added to frozen_format1.sql. Never regenerate it.
INSERT INTO "crate" VALUES('fb388e8bbdade6f2ad3e0204da72eaaf1597c8817b25fbdcf8ac0854ceb71610','lib.rs','["--crate-type=lib"]','{"lib.rs": "e0f69df848995d3b7e76367766e84b34da7263e09530cc66c062accc6aafef40", "a.rs": "ee5dba85777723f60fadf63330ae5985877d1d0411fed9bdd6e6b92e1f5edc40"}');
INSERT INTO "file" VALUES('e0f69df848995d3b7e76367766e84b34da7263e09530cc66c062accc6aafef40',X'6D6F6420613B0D0A');
INSERT INTO "file" VALUES('ee5dba85777723f60fadf63330ae5985877d1d0411fed9bdd6e6b92e1f5edc40',X'2F2F20C3A90A');
INSERT INTO "rule_use" VALUES('counter bounds','lib.rs::count',2,1);
INSERT INTO "run" VALUES(2,'prove','lib.rs','0.2026.07.18','local','small-model',1.79937783115282273291e+09,1.79937783115477180481e+09,'finished');
INSERT INTO "target" VALUES('d',2,'lib.rs::count',NULL,'proved',1.79937783115286850923e+09,1.5,3,0,0,0,'local','','lib.rs','key of d','fn count() {}','','[{"kind": "invariant", "file": "lib.rs", "start": 74, "end": 108, "text": "i <= n", "parent": null, "order": 0, "origin": "counter bounds", "reserve": true}]','[]','[]','[]',NULL,'fb388e8bbdade6f2ad3e0204da72eaaf1597c8817b25fbdcf8ac0854ceb71610');
