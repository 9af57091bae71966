CREATE TABLE scenarios (
    digest TEXT PRIMARY KEY,
    name TEXT NOT NULL,
    spec TEXT NOT NULL
) STRICT;

-- One scenario in one command.
CREATE TABLE sweeps (
    id INTEGER PRIMARY KEY,
    started TEXT NOT NULL,
    scenario TEXT NOT NULL REFERENCES scenarios,
    agent TEXT NOT NULL,
    -- The kinds of fault that its seeds drew from, if they drew.
    kinds TEXT,
    schedule_version INTEGER NOT NULL,
    world_version INTEGER NOT NULL,
    plan TEXT
) STRICT;

-- There is no index on `head`: a million random keys would slow every sweep to speed one look-up.
CREATE TABLE runs (
    id INTEGER PRIMARY KEY,
    sweep INTEGER NOT NULL REFERENCES sweeps,
    seed TEXT NOT NULL,
    verdict TEXT NOT NULL,
    violations TEXT NOT NULL,
    head TEXT NOT NULL
) STRICT;

-- A run that has no row here is rebuilt from its seed, or from its row in `faults`, unless it was pruned.
CREATE TABLE details (
    run INTEGER PRIMARY KEY REFERENCES runs,
    trail TEXT NOT NULL,
    recording TEXT NOT NULL,
    findings TEXT NOT NULL
) STRICT;
