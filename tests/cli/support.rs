//! A scratch project to run `cb` in, and small simulated data sets to run it on.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Output, Stdio};
use std::time::{Duration, Instant};

use arrow_array::cast::AsArray;
use arrow_array::types::{Float32Type, Float64Type, Int32Type, Int64Type};
use parquet::arrow::arrow_reader::ParquetRecordBatchReaderBuilder;
use rand::{RngExt, SeedableRng};
use rustix::process::Pid;
use serde_json::Value;
use tempfile::TempDir;

/// The `data` section for a file written by [`quiz`].
pub const QUIZ: &str = r#"
[set.data]
format = "table"
path = "quiz.csv"
columns = { learner = "who", order = "step", concept = "bird", options = "shown", answer = "picked", split = "part" }
"#;

/// The fake API key in the environment variable `TEST_KEY`.
pub const KEY: &str = "sk-test-0123456789";

/// A CSV's row, by column.
pub type Record = BTreeMap<String, String>;

#[track_caller]
pub fn number(record: &Record, column: &str) -> f64 {
    record[column].parse().unwrap_or_else(|_| panic!("no {column} in {record:?}"))
}

pub struct Project(TempDir);

impl Project {
    pub fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    /// A project with `quiz.csv` and an experiment `e.toml` that has one run for each of `kinds`.
    pub fn with_quiz(kinds: &[&str]) -> Self {
        let project = Self::new();
        project.write("quiz.csv", quiz(40, 15, true));
        project.write("e.toml", format!("{QUIZ}\n[set.train]\nepochs = 2\n{}", runs(kinds)));
        project
    }

    pub fn path(&self, name: impl AsRef<Path>) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), content).unwrap();
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    pub fn read_csv(&self, name: &str) -> Vec<Record> {
        csv::Reader::from_path(self.path(name)).unwrap().deserialize().map(Result::unwrap).collect()
    }

    pub fn edit(&self, name: &str, from: &str, to: &str) {
        let text = self.read(name);
        assert!(text.contains(from), "{name} has no {from:?}");
        self.write(name, text.replacen(from, to, 1));
    }

    /// A `cb` command. The arguments are split at whitespace.
    pub fn command(&self, arguments: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_cb"));
        command.args(arguments.split_whitespace()).current_dir(self.path(""));
        command.env("CB_CACHE_DIR", self.path("cache")).env_remove("LD_LIBRARY_PATH");
        // No test may reach a developer's own tracker or spend their money.
        for variable in [
            "MLFLOW_TRACKING_URI",
            "MLFLOW_EXPERIMENT_NAME",
            "MLFLOW_EXPERIMENT_ID",
            "OPENAI_API_KEY",
            "OPENAI_BASE_URL",
            "DEEPSEEK_API_KEY",
        ] {
            command.env_remove(variable);
        }
        command.env("TEST_KEY", KEY).env("HF_HUB_CACHE", self.path("hf/hub"));
        command
    }

    pub fn cb(&self, arguments: &str) -> Outcome {
        self.command(arguments).output().unwrap().into()
    }

    pub fn cb_with(&self, arguments: &str, variables: &[(&str, &str)]) -> Outcome {
        self.command(arguments).envs(variables.iter().copied()).output().unwrap().into()
    }

    /// Runs `e.toml` into `out/`, and asserts success.
    pub fn run(&self, flags: &str) -> Report {
        self.run_with_status(flags, 0)
    }

    pub fn run_with_status(&self, flags: &str, status: i32) -> Report {
        let outcome = self.cb(&format!("run e.toml --out out {flags}")).expect(status);
        self.report("out", outcome)
    }

    /// Starts running `e.toml` into `out/`, with stderr going to `stderr.txt`.
    pub fn start(&self, flags: &str) -> Child {
        let stderr = File::options().create(true).append(true).open(self.path("stderr.txt"));
        let mut command = self.command(&format!("run e.toml --out out {flags}"));
        command.stdout(Stdio::null()).stderr(stderr.unwrap()).spawn().unwrap()
    }

    /// The entries of one cache bucket.
    pub fn cache_entries(&self, bucket: &str) -> Vec<PathBuf> {
        let entries = self.path("cache/v1").join(bucket).read_dir().into_iter().flatten();
        entries.map(|entry| entry.unwrap().path()).collect()
    }

    /// Whether any file in the project contains this text.
    pub fn any_file_contains(&self, text: &str) -> bool {
        Command::new("grep").args(["-rqF", text]).arg(self.path("")).status().unwrap().success()
    }

    /// The text of all the jobs' logs.
    pub fn logs(&self) -> String {
        self.cache_entries("logs").iter().map(|log| fs::read_to_string(log).unwrap()).collect()
    }

    /// The live processes that use this project's cache and have this word in their command line.
    pub fn processes(&self, word: &str) -> Vec<Pid> {
        let own = format!("CB_CACHE_DIR={}", self.path("cache").display());
        let is_ours = |folder: &Path| {
            let contains = |file, text: &str| {
                let bytes = fs::read(folder.join(file)).unwrap_or_default();
                bytes.split(|&byte| byte == 0).any(|part| part == text.as_bytes())
            };
            contains("environ", &own) && contains("cmdline", word)
        };
        let folders =
            fs::read_dir("/proc").unwrap().flatten().filter(|entry| is_ours(&entry.path()));
        folders
            .filter_map(|entry| Pid::from_raw(entry.file_name().to_str()?.parse().ok()?))
            .collect()
    }

    pub fn report(&self, out: &str, outcome: Outcome) -> Report {
        let json = serde_json::from_str(&self.read(&format!("{out}/results.json"))).unwrap();
        Report { json, outcome, folder: self.path(out) }
    }
}

/// Polls until `condition` is true. The timeout only keeps a broken test from hanging.
#[track_caller]
pub fn eventually(what: &str, mut condition: impl FnMut() -> bool) {
    let start = Instant::now();
    while !condition() {
        assert!(start.elapsed() < Duration::from_secs(180), "gave up waiting for {what}");
        std::thread::sleep(Duration::from_millis(10));
    }
}

pub struct Outcome {
    status: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl From<Output> for Outcome {
    fn from(output: Output) -> Self {
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Self {
            status: output.status.code(),
            stdout: text(output.stdout),
            stderr: text(output.stderr),
        }
    }
}

impl Outcome {
    #[track_caller]
    pub fn expect(self, status: i32) -> Self {
        assert_eq!(self.status, Some(status), "{}\n{}", self.stdout, self.stderr);
        self
    }

    /// Asserts exit status 2, and a message with all these parts.
    #[track_caller]
    pub fn refused(self, parts: &[&str]) {
        assert_contains(&self.expect(2).stderr, parts);
    }
}

#[track_caller]
pub fn assert_contains(text: &str, parts: &[&str]) {
    parts.iter().for_each(|part| assert!(text.contains(part), "no {part:?} in:\n{text}"));
}

pub struct Report {
    pub json: Value,
    pub outcome: Outcome,
    folder: PathBuf,
}

impl Report {
    pub fn runs(&self) -> &[Value] {
        self.json["runs"].as_array().unwrap()
    }

    #[track_caller]
    pub fn run(&self, name: &str) -> &Value {
        self.runs().iter().find(|run| run["name"] == name).unwrap()
    }

    /// A run's mean validation score.
    #[track_caller]
    pub fn val(&self, name: &str, metric: &str) -> f64 {
        self.score(name, "val", metric)
    }

    /// A run's mean test score.
    #[track_caller]
    pub fn test(&self, name: &str, metric: &str) -> f64 {
        self.score(name, "test", metric)
    }

    #[track_caller]
    fn score(&self, name: &str, split: &str, metric: &str) -> f64 {
        let run = self.run(name);
        run[split][metric]["mean"].as_f64().unwrap_or_else(|| panic!("{run:#}"))
    }

    /// The result fields and prediction files that must be identical when an experiment is rerun.
    pub fn reproducible_parts(&self) -> Vec<(Value, Vec<Vec<u8>>)> {
        let run = |run: &Value| {
            let files = run["predictions"].as_array().unwrap().iter();
            let files =
                files.map(|file| fs::read(self.folder.join(file.as_str().unwrap())).unwrap());
            let fields = ["name", "status", "audit", "trials", "selected", "val", "test"];
            (fields.iter().map(|&field| run[field].clone()).collect(), files.collect())
        };
        self.runs().iter().map(run).collect()
    }

    pub fn rows(&self) -> [u64; 3] {
        ["train", "val", "test"].map(|split| self.json["data"]["rows"][split].as_u64().unwrap())
    }

    pub fn warnings(&self) -> String {
        self.json["data"]["warnings"].to_string()
    }

    pub fn notes(&self) -> String {
        self.json["data"]["notes"].to_string()
    }

    /// The kind and the action of each leak in the data, as in `answer_time repaired`.
    pub fn leaks(&self) -> Vec<String> {
        let describe =
            |leak: &Value| format!("{} {}", leak["kind"], leak["action"]).replace('"', "");
        self.json["data"]["leaks"].as_array().unwrap().iter().map(describe).collect()
    }

    /// The subjects of the steps of one kind that ran, sorted.
    pub fn ran(&self, kind: &str) -> Vec<&str> {
        let steps = self
            .outcome
            .stderr
            .lines()
            .filter_map(|line| line.split_once("s  ")?.1.split_once(' '));
        let mut subjects: Vec<_> =
            steps.filter(|step| step.0 == kind).map(|step| step.1.trim()).collect();
        subjects.sort_unstable();
        subjects
    }

    pub fn predictions(&self, name: &str) -> Vec<Predicted> {
        read_predictions(&self.folder.join(self.run(name)["predictions"][0].as_str().unwrap()))
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Predicted {
    pub learner: String,
    pub position: i32,
    pub p_correct: f32,
    pub correct: bool,
    pub p_options: Vec<f32>,
}

pub fn read_predictions(path: &Path) -> Vec<Predicted> {
    let mut rows = Vec::new();
    for batch in ParquetRecordBatchReaderBuilder::try_new(File::open(path).unwrap())
        .unwrap()
        .build()
        .unwrap()
    {
        let batch = batch.unwrap();
        let integer = |name: &str, row| batch[name].as_primitive::<Int32Type>().value(row);
        let options = batch.column_by_name("p_options").map(|lists| lists.as_list::<i32>());
        rows.extend((0..batch.num_rows()).map(|row| Predicted {
            learner: batch["learner"].as_string::<i32>().value(row).to_owned(),
            position: integer("position", row),
            p_correct: batch["p_correct"].as_primitive::<Float32Type>().value(row),
            correct: batch.column_by_name("correct").is_some() && integer("correct", row) == 1,
            p_options: options.map_or(vec![], |lists| {
                lists.value(row).as_primitive::<Float32Type>().values().to_vec()
            }),
        }));
    }
    rows
}

/// A parquet file's column of text, numbers or booleans, as text.
pub fn read_column(path: &Path, name: &str) -> Vec<String> {
    let file = ParquetRecordBatchReaderBuilder::try_new(File::open(path).unwrap()).unwrap();
    fn texts<T: ToString>(values: impl IntoIterator<Item = Option<T>>) -> Vec<String> {
        values.into_iter().flatten().map(|value| value.to_string()).collect()
    }
    let cells = |batch: arrow_array::RecordBatch| match batch[name].data_type() {
        arrow_schema::DataType::Int32 => texts(batch[name].as_primitive::<Int32Type>()),
        arrow_schema::DataType::Int64 => texts(batch[name].as_primitive::<Int64Type>()),
        arrow_schema::DataType::Float64 => texts(batch[name].as_primitive::<Float64Type>()),
        arrow_schema::DataType::Boolean => texts(batch[name].as_boolean()),
        _ => texts(batch[name].as_string::<i32>()),
    };
    file.build().unwrap().flat_map(|batch| cells(batch.unwrap())).collect()
}

/// A `[[run]]` for each kind, named after it.
pub fn runs(kinds: &[&str]) -> String {
    kinds
        .iter()
        .map(|kind| format!("[[run]]\nname = \"{kind}\"\nset.model.kind = \"{kind}\"\n"))
        .collect()
}

pub fn rng(seed: u64) -> rand_pcg::Pcg64 {
    rand_pcg::Pcg64::seed_from_u64(seed)
}

/// A simulated quiz of six birds and three options, split 60/20/20 by learner. With `signal`,
/// skill and difficulty vary; without it, each answer is correct with probability 0.5.
pub fn quiz(learners: usize, length: usize, signal: bool) -> String {
    let mut rng = rng(7);
    let mut text = String::from("who,step,bird,shown,picked,part\n");
    for learner in 0..learners {
        let skill = rng.random_range(-2.0..2.0);
        let part = ["train", "train", "train", "val", "test"][learner % 5];
        for step in 0..length {
            let (bird, key) = (rng.random_range(0..6), rng.random_range(0..3));
            let shown: Vec<String> =
                (0..3).map(|slot| format!("b{}", (bird + 6 + slot - key) % 6)).collect();
            let logit = if signal { skill + 0.7 * (bird as f64 - 2.5) } else { 0.0 };
            let right = rng.random_bool(1.0 / (1.0 + f64::exp(-logit)));
            let picked = &shown[if right { key } else { (key + rng.random_range(1..3)) % 3 }];
            text += &format!("u{learner},{step},b{bird},{},{picked},{part}\n", shown.join("|"));
        }
    }
    text
}

/// Flips the first answer of `learner` in `quiz.csv` between correct and wrong.
pub fn flip_first_answer(project: &Project, learner: &str) {
    let text = project.read("quiz.csv");
    let line = text.lines().find(|line| line.starts_with(&format!("{learner},"))).unwrap();
    let mut cells: Vec<&str> = line.split(',').collect();
    let wrong = cells[3].split('|').find(|&option| option != cells[2]).unwrap();
    cells[4] = if cells[4] == cells[2] { wrong } else { cells[2] };
    project.edit("quiz.csv", line, &cells.join(","));
}

/// The absolute path of a file in this repository.
pub fn repo_path(name: &str) -> String {
    format!("{}/{name}", env!("CARGO_MANIFEST_DIR"))
}
