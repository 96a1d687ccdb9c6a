//! What help prints. `-h` fits a screen, with a command's common flags and examples, and `--help` has everything.

use clap::{Arg, Command};

/// One command's help, apart from the text of its flags.
struct Page {
    command: &'static str,
    /// The flags that `-h` lists, by their long names. It always lists positional and required arguments.
    common: &'static [&'static str],
    examples: &'static [&'static str],
    /// Paragraphs that only `--help` prints.
    details: &'static [&'static str],
}

const JOB_TESTS: &str = "Model-written code is executed, confined. \
    By default a run of the tests may take 20 s, 2048 MiB and 1024 KiB of output.";
const PROJECT_TESTS: &str = "Model-written code is executed, confined, in a copy of the project. \
    By default a run of the tests may take 60 s, 8192 MiB and 16384 KiB of output.";

const PAGES: &[Page] = &[
    Page {
        command: "calibrev",
        common: &["json"],
        examples: &["repair --test 'python3 -m pytest -q' --write", "revise stats.py -i 'mean() is off by one'"],
        details: &[
            "Results go to stdout, and progress and warnings to stderr. A file named - is stdin.",
            "Exit status:\n  \
             0  Done\n  \
             1  It ran and missed its goal: no repair or suspect line was found, --write declined,\n     \
             an edit failed its tests or --min-confidence, a finding is left,\n     \
             --precision was not certified, or every row of a run or an import failed\n  \
             2  Bad usage or input; the message names the cause, and no file is harmed\n  \
             3  A fault that a retry may cure: an upstream that is down, a stalled download, a full disk",
        ],
    },
    Page {
        command: "revise",
        common: &[
            "instruction",
            "lines",
            "function",
            "task",
            "candidates",
            "write",
            "min-confidence",
            "model",
            "calibrator",
        ],
        examples: &[
            "revise stats.py -i 'mean() is off by one' --candidates 4",
            "revise stack.rs --task refinement --function Stack.pop -i 'Return an Option'",
        ],
        details: &[],
    },
    Page {
        command: "score",
        common: &["diff", "instruction", "lines", "function", "task", "min-confidence", "test", "sarif", "model"],
        examples: &[
            "score stats.py stats.fixed.py -i 'mean() is off by one'",
            "score --diff change.diff --test 'python3 -m pytest -q' --min-confidence 0.5",
        ],
        details: &[PROJECT_TESTS],
    },
    Page {
        command: "repair",
        common: &[
            "instruction",
            "lines",
            "function",
            "test",
            "scan",
            "attempts",
            "time-limit",
            "patch",
            "write",
            "model",
        ],
        examples: &[
            "repair --test 'python3 -m pytest -q' --write",
            "repair --scan 'ruff check --output-format sarif' --test 'python3 -m pytest -q'",
            "repair src/parse.js --function parseDate --test 'npm test' --attempts 16",
        ],
        details: &[
            PROJECT_TESTS,
            "Replies with the same syntax tree count as one. Replies that our grammar refuses are tested too, since valid \
             code may be newer than the grammar: the first at once, then one for every three that parse, and the others \
             with the attempts that are left. Without --time-limit, the search gives up after 13 useless replies in a \
             row, of which a truncated one counts as four. A reply is ended where it starts to append tests of its own.",
        ],
    },
    Page {
        command: "localize",
        common: &["test", "tests", "instruction", "function", "constraints", "no-verify", "sarif", "python", "model"],
        examples: &[
            "localize --test 'python3 -m pytest -q'",
            "localize stats.py --tests test_stats.py",
            "localize stats.py --tests test_stats.py --constraints claims.json --no-verify",
        ],
        details: &[
            PROJECT_TESTS,
            "With FILE, a local model is asked for the faulty line, which gives a probability for each of up to 40 lines. It then \
             completes an `assert` at the 16 statements that coverage suspects most, held by a grammar to the variables \
             at that place. An upstream model writes the whole document of constraints, under a JSON schema.",
            "No model is loaded with --constraints and --no-verify, or with --ranking coverage. The exit status is 1 if \
             no line has evidence, and 2 if no test fails, the tests fail on import, or an input is malformed.",
        ],
    },
    Page {
        command: "learn",
        common: &["time-limit", "bugs", "workload", "model"],
        examples: &[
            "learn --test 'python3 -m pytest -q'",
            "learn --test 'npm test' --time-limit 600 --sources history",
        ],
        details: &[PROJECT_TESTS],
    },
    Page {
        command: "record",
        common: &["all", "reset", "workload", "record"],
        examples: &["record", "record --record store.db.record --workload server --reset"],
        details: &[],
    },
    Page {
        command: "serve",
        common: &["host", "port", "api-key", "calibrators", "store", "model", "upstream"],
        examples: &["serve", "serve --store store.db --calibrators calibrators/ --port 9000"],
        details: &["/openapi.json describes every route and field."],
    },
    Page {
        command: "mine",
        common: &["time-limit", "sources", "model"],
        examples: &["mine --test 'python3 -m pytest -q' -o cases.jsonl --time-limit 600"],
        details: &[PROJECT_TESTS],
    },
    Page {
        command: "run",
        common: &["candidates", "shard", "parallel", "check", "fit", "no-text", "model"],
        examples: &[
            "run cases.jsonl -o traces.jsonl --candidates 4 --fit calibrator.json",
            "run cases.jsonl -o part-0.jsonl --shard 0/4 --no-text --check 'bandit -q {}'",
        ],
        details: &[
            JOB_TESTS,
            "A tool that the tests need and that is missing stops the job before it starts. There is a warning, with the \
             tests' output, if a case's reference fails too or if nothing passes.",
        ],
    },
    Page {
        command: "import",
        common: &["labels", "task", "embed", "no-text"],
        examples: &["import batch-output.jsonl -o traces.jsonl --labels labels.csv"],
        details: &[
            "Ask the engine for log-probabilities:\n  \
             OpenAI or vLLM chat, llama.cpp's /v1 routes   logprobs: true, without streaming\n  \
             OpenAI or vLLM completions                    logprobs: 1\n  \
             Batch output of OpenAI or SGLang              either of those\n  \
             llama.cpp's /completion                       n_probs: 1\n  \
             Ollama, streamed or not                       logprobs: true",
            "A file may hold one reply, an array of them, or one on each line. A prompt that `echo` repeats is dropped by \
             `usage.prompt_tokens`, and a failed request of a batch becomes a row with an `error`. A log-probability of \
             -9999 or less means \"too small to report\", and is read as -30.",
        ],
    },
    Page {
        command: "fit",
        common: &["where", "method", "feature", "precision", "name"],
        examples: &[
            "fit traces.jsonl -o calibrator.json",
            "fit store.db --where task=repair --precision 0.9 -o calibrator.json",
        ],
        details: &[],
    },
    Page {
        command: "apply",
        common: &["online", "where", "accept-from", "reject-under"],
        examples: &["apply calibrator.json new.jsonl"],
        details: &[
            "Each line has a row's `id`, `scores`, `confidence`, `decision`, `calibrator` and `warnings`, and its \
                    `rank` if its case has several candidates. With --online, it has a `range` and the `verdicts` behind it.",
        ],
    },
    Page {
        command: "evaluate",
        common: &["where", "report"],
        examples: &[
            "evaluate calibrator.json held-out.jsonl --report report.html",
            "evaluate smollm2-1.7b-instruct-repair-checks_passed traces.jsonl",
        ],
        details: &[
            "The page of --report has no scripts and needs no other file. It shows reliability diagrams, the score \
                    by label, precision against the share accepted, the clusters and their curves, and the ten most \
                    confident mistakes with their code.",
        ],
    },
    Page {
        command: "compare",
        common: &["label", "paper"],
        examples: &["compare training.jsonl test.jsonl --paper"],
        details: &[],
    },
    Page {
        command: "study",
        common: &["arms", "attempts", "time-limit", "split", "programs", "model"],
        examples: &["study cases.jsonl --arms branch,resample,blind --time-limit 30 -o study/"],
        details: &[
            JOB_TESTS,
            "Arms with one prompt share its reading and its greedy answer, and the verdict on a text; each arm is charged \
             the measured time. `branch` and `calibrated` are replays of one run. `calibrated` takes its order from \
             combined calibrators that are fitted on the study's own candidates and their hidden verdicts, in five folds, \
             so none has seen the program's group. They change as programs are added. `localized` and `placebo` are \
             compared only on programs that have both spans. `claims` and `claims-placebo` are charged the time that \
             localizing took.",
        ],
    },
    Page { command: "calibrators", common: &[], examples: &["calibrators --json"], details: &[] },
    Page {
        command: "completions",
        common: &[],
        examples: &[
            "completions bash > ~/.local/share/bash-completion/completions/calibrev",
            "completions fish > ~/.config/fish/completions/calibrev.fish",
        ],
        details: &[],
    },
];

/// Gives `command` and its subcommands their pages.
pub fn attach(command: Command) -> Command {
    let Some(page) = PAGES.iter().find(|page| page.command == command.get_name()) else {
        return command;
    };
    let examples: String = page.examples.iter().map(|example| format!("\n  calibrev {example}")).collect();
    let details: String = page.details.iter().map(|paragraph| format!("\n\n{paragraph}")).collect();
    command
        .after_help(format!("Examples:{examples}"))
        .after_long_help(format!("Examples:{examples}{details}"))
        .mut_args(|argument| {
            let is_common = argument.get_long().is_none_or(|long| page.common.contains(&long));
            let is_listed = is_common || argument.is_required_set();
            with_variable_in_long_help(argument).hide_short_help(!is_listed)
        })
        .mut_subcommands(attach)
}

/// clap would name a flag's variable in `-h` too, where that wraps nearly every line.
fn with_variable_in_long_help(argument: Arg) -> Arg {
    let Some(variable) = argument.get_env() else {
        return argument;
    };
    let text = argument.get_long_help().or(argument.get_help()).cloned().unwrap_or_default();
    let text = format!("{text}\n\n[env: {}]", variable.display());
    argument.hide_env(true).long_help(text)
}
