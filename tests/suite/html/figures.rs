//! The page's counts and causes are those that each command prints with `--json`. `tests/browser/figures.mjs` compares them.

mod slow {
    use crate::html::browse;
    use crate::workspace::Workspace;

    #[test]
    fn every_count_and_cause_is_the_commands_own() {
        let here = Workspace::new();
        for (name, line, exit_code) in [
            ("run", "run pay-invoice refund-orders --agent naive --seed 1 --runs 20 --schedule 2", 1),
            ("fuzz", "fuzz pay-invoice --agent naive --runs 60", 1),
            (
                "compare",
                "compare pay-invoice --agent naive --agent careful+new-key-on-retry --baseline naive --runs 40",
                0,
            ),
            ("sandbox", "check sandbox", 0),
            ("assay", "check assay --agent naive --only MON-01 --attempts 2", 1),
            ("air", "check air --agent careful", 1),
        ] {
            let printed = here.run(&format!("{line} --json --out {name}")).exits(exit_code);
            here.write(&format!("{name}.json"), printed.stdout);
            here.run(&format!("report --out {name} --html {name}.html")).exits(0);
        }
        here.write("report.html", "");
        browse(&here, "figures");
    }
}
