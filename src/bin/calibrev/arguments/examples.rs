//! What `--help` prints below the flags. A test parses every example.

// Macros, since `concat!` takes no constants.
macro_rules! job_caution {
    () => {
        "Model-written code is executed, confined.\n\
         By default a run of the tests may take 20 s, 2048 MiB and 1024 KiB of output."
    };
}

macro_rules! project_limits {
    () => {
        "By default a run of the tests may take 60 s, 8192 MiB and 16384 KiB of output."
    };
}

pub const OVERVIEW: &str = "\
Examples:
  calibrev revise stats.py -i 'mean() is off by one'
  calibrev repair stats.py --test 'python3 -m pytest -q' --write
  calibrev run cases.jsonl -o traces.jsonl --fit calibrator.json
  calibrev serve --store store.db

Exit status: 0 done, 1 ran but missed its goal, 2 bad usage or input, 3 a fault that a retry may cure";

pub const REVISE: &str = "\
Examples:
  calibrev revise stats.py -i 'mean() is off by one' --candidates 4
  calibrev revise stack.rs --task refinement --function Stack.pop -i 'Return an Option'
  calibrev revise big.py --lines 120:140 -i 'Handle an empty list' --write --min-confidence 0.6";

pub const SCORE: &str = "\
Example:
  calibrev score stats.py stats.fixed.py -i 'mean() is off by one'";

pub const REPAIR: &str = concat!(
    "\
Examples:
  calibrev repair stats.py --test 'python3 -m pytest -q' --write
  calibrev repair src/parse.js --function parseDate --test 'npm test' --attempts 16

Model-written code is executed, confined. Tests run in a scratch copy of the project.
",
    project_limits!()
);

pub const LOCALIZE: &str = concat!(
    "\
Examples:
  calibrev localize stats.py --tests test_stats.py
  calibrev localize stats.py --tests test_stats.py --constraints claims.json --no-verify

The tests run in a copy of the project. Patches are model-written code, and are executed, confined; constraints are not.
",
    project_limits!()
);

pub const SERVE: &str = "\
Examples:
  calibrev serve
  calibrev serve --store store.db --calibrators calibrators/ --port 9000";

pub const RUN: &str = concat!(
    "\
Examples:
  calibrev run cases.jsonl -o traces.jsonl --model coder-q4_k_m.gguf --candidates 4 --fit calibrator.json
  calibrev run cases.jsonl -o part-0.jsonl --shard 0/4 --no-text --check 'bandit -q {}'

",
    job_caution!()
);

pub const STUDY: &str = concat!(
    "\
Example:
  calibrev study cases.jsonl --arms branch,resample,blind --time-limit 30 -o study/

",
    job_caution!()
);

pub const IMPORT: &str = "\
Example:
  calibrev import batch-output.jsonl -o traces.jsonl --labels labels.csv";

pub const FIT: &str = "\
Examples:
  calibrev fit traces.jsonl -o calibrator.json
  calibrev fit store.db --where task=repair --precision 0.9 -o calibrator.json";

pub const APPLY: &str = "\
Example:
  calibrev apply calibrator.json new.jsonl";

pub const EVALUATE: &str = "\
Examples:
  calibrev evaluate calibrator.json held-out.jsonl --report report.html
  calibrev evaluate smollm2-1.7b-instruct-repair-checks_passed traces.jsonl";

pub const COMPARE: &str = "\
Example:
  calibrev compare training.jsonl test.jsonl --paper";

pub const COMPLETIONS: &str = "\
Examples:
  calibrev completions bash > ~/.local/share/bash-completion/completions/calibrev
  calibrev completions fish > ~/.config/fish/completions/calibrev.fish";

#[cfg(test)]
mod tests {
    use clap::{CommandFactory, Parser};

    use crate::arguments::Cli;

    #[test]
    fn every_command_with_arguments_has_examples_that_parse() {
        let overview = Cli::command();
        let commands = overview.get_subcommands().filter(|command| command.get_arguments().next().is_some());
        for command in commands.chain([&overview]) {
            let help = command.get_after_help().map(ToString::to_string).unwrap_or_default();
            let examples: Vec<_> = help.lines().filter(|line| line.starts_with("  calibrev ")).collect();
            assert!(!examples.is_empty(), "{}", command.get_name());
            for example in examples {
                let words = shlex::split(example).unwrap().into_iter().take_while(|word| word != ">");
                assert_eq!(Cli::try_parse_from(words).err().map(|error| error.to_string()), None, "{example}");
            }
        }
    }
}
