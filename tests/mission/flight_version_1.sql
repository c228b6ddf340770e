BEGIN TRANSACTION;
CREATE TABLE detections (
    photo INTEGER NOT NULL REFERENCES photos, label TEXT NOT NULL, score REAL NOT NULL,
    box_xyxy TEXT NOT NULL, anchor_xy TEXT NOT NULL, finding INTEGER);
INSERT INTO "detections" VALUES(1,'bird_nest',0.9,'[1, 2, 30, 40]','[15, 21]',1);
CREATE TABLE findings (
    number INTEGER PRIMARY KEY, revision INTEGER NOT NULL, message BLOB NOT NULL,
    acknowledged INTEGER NOT NULL DEFAULT 0, announced INTEGER NOT NULL DEFAULT 0);
INSERT INTO "findings" VALUES(1,1,X'010107000000010000000100018403C0EC4F1C602615FB51C7000096000000010000D2496B34322F33',0,0);
CREATE TABLE flight (id INTEGER NOT NULL, stage TEXT NOT NULL DEFAULT 'preparing');
INSERT INTO "flight" VALUES(7,'ended');
CREATE TABLE missed (shot TEXT PRIMARY KEY, reason TEXT NOT NULL);
INSERT INTO "missed" VALUES('9.1','it misfired');
CREATE TABLE photos (
    id INTEGER PRIMARY KEY, shot TEXT NOT NULL UNIQUE, file TEXT NOT NULL, pose TEXT NOT NULL,
    state TEXT NOT NULL DEFAULT 'waiting', problem TEXT, weights TEXT, wires INTEGER);
INSERT INTO "photos" VALUES(1,'4.0','photos/0004-0000.jpg','{"latitude_deg": 47.397742, "longitude_deg": 8.545594, "altitude_amsl_m": 489.4, "yaw_north_deg": 0, "pitch_deg": -20, "roll_deg": 0, "focal_px": 10000, "size_wh": [4056, 3040], "boot_s": 1, "unix_s": null, "horizontal_error_m": 0.05, "vertical_error_m": 0.05, "timing_error_m": 0.06, "aim_error_deg": 0.5}','done',NULL,'0123456789ab',3);
CREATE INDEX waiting ON photos (id) WHERE state = 'waiting';
COMMIT;
PRAGMA user_version = 1;
