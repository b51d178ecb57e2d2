//! Runs DuckDB's command-line program, with access to nothing but the files that it is given.

use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{env, path};

use anyhow::{Context, Error, Result, anyhow, ensure};
use serde::Deserialize;
use serde_json::{Map, Value};

use crate::data::io::query_result::{FILE_COLUMN, ROW_COLUMN, ROWS};
use crate::error::{bad_input, require};
use crate::linux;
use crate::native::build_id;

/// DuckDB spills to disk beyond this. It is fixed, since spilling can change the order of rows.
pub const MEMORY_LIMIT: u64 = 2 << 30;

/// Linux limits one argument of a program to 128 KiB.
const MAX_QUERY_BYTES: usize = 130_000;

/// What comes before the user's query, in the one statement that contains it.
const QUERY_PREFIX: &str = "create temp table _result as ";

pub fn duckdb_program() -> Result<PathBuf> {
    let chosen = env::var_os("CB_DUCKDB").filter(|path| !path.is_empty());
    Ok(path::absolute(chosen.unwrap_or(env!("CB_BUILT_DUCKDB").into()))?)
}

/// Statements that limit DuckDB to these files of its working folder. With one thread and a fixed
/// seed, a query gives the same rows in the same order on every run.
fn settings(files: &[String]) -> String {
    let files = Vec::from_iter(files.iter().map(|file| format!("'{file}'"))).join(", ");
    format!(
        "set errors_as_json = true;
         set threads = 1;
         set variable seed = setseed(0);
         set memory_limit = '{MEMORY_LIMIT}B';
         set temp_directory = 'spill';
         set autoinstall_known_extensions = false;
         set autoload_known_extensions = false;
         set allowed_paths = [{files}];
         set enable_external_access = false;
         set lock_configuration = true;"
    )
}

/// Such as `v1.5.1 (Variegata) 7dbb2e6+3b1c2a8`, which ends in the size of this build.
pub fn duckdb_version() -> Result<String> {
    let version = Session::new()?.run("--version")?.map_err(|failure| anyhow!(failure.message))?;
    Ok(build_id(version.trim(), &duckdb_program()?)?)
}

/// Fails unless `query` is exactly one `SELECT` statement, which makes it safe to embed in another.
pub fn check_syntax(query: &str) -> Result<()> {
    require!(!query.contains('\0'), "`data.query` has a null character");
    require!(
        query.len() <= MAX_QUERY_BYTES,
        "`data.query` is longer than {} KB; move its lists of values to a file in `data.tables`",
        MAX_QUERY_BYTES / 1000
    );
    let mut session = Session::new()?;
    session.0.env("QUERY", query);
    let sql = format!(
        "set variable sql = getenv('QUERY'); {} describe from query(getvariable('sql'))",
        settings(&[])
    );
    // The views do not exist yet, so any error that comes after parsing is expected.
    let is_unparsed = |failure: &Failure| {
        ["Parser", "Not implemented"].iter().any(|kind| failure.message.starts_with(kind))
    };
    let Some(failure) = session.sql(&sql)?.err().filter(is_unparsed) else { return Ok(()) };
    Err(match syntax_error_position(query)? {
        None => bad_input!(
            "`data.query` must be one SELECT statement, whose steps can be named with WITH\n{}",
            failure.message
        ),
        position => Failure { position, ..failure }.in_query(query, 0),
    })
}

/// The byte at which `query` stops being valid SQL, if it does.
fn syntax_error_position(query: &str) -> Result<Option<usize>> {
    // Versions differ in whether a position counts bytes or characters. In ASCII, those agree.
    let ascii = query.bytes().map(|byte| if byte.is_ascii() { byte as char } else { 'x' });
    let tree = syntax_tree(&String::from_iter(ascii))?;
    Ok(tree["position"].as_str().and_then(|position| position.parse().ok()))
}

/// DuckDB's parse of `query`, or its description of the error.
pub fn syntax_tree(query: &str) -> Result<Value> {
    let mut session = Session::new()?;
    session.0.env("QUERY", query);
    let output = session.sql("select json_serialize_sql(getenv('QUERY'))::varchar as tree")?;
    let row = parse_row(&output.map_err(|failure| anyhow!(failure.message))?)?;
    let mut parser = serde_json::Deserializer::from_str(row["tree"].as_str().unwrap_or_default());
    // DuckDB has limited the depth already, and a long sum or `case` is deeper than serde's limit.
    parser.disable_recursion_limit();
    Ok(Value::deserialize(&mut parser)?)
}

/// The file in the scratch folder from which the view with this index is read.
pub fn view_file(index: usize) -> String {
    format!("{index}.parquet")
}

/// Runs a query that passed [`check_syntax`] in `scratch`, and writes its rows to [`ROWS`] there,
/// ordered by `_row` if they have it. Only the first of `views` has `_file` and `_row`. Returns each
/// column's name, with the number of its values that are not null.
pub fn run_query(query: &str, views: &[&str], scratch: &Path) -> Result<Vec<(String, u64)>> {
    let files = Vec::from_iter((0..views.len()).map(view_file).chain([ROWS.to_owned()]));
    let mut setup = settings(&files);
    for (index, (view, file)) in views.iter().zip(files).enumerate() {
        let name = view.replace('"', "\"\"");
        let hidden = if index == 0 {
            String::new()
        } else {
            format!("exclude ({FILE_COLUMN}, {ROW_COLUMN})")
        };
        setup += &format!("create view \"{name}\" as select * {hidden} from '{file}';");
    }
    let export = format!(
        "copy (select * exclude (_position)
               from (select *, row_number() over () as _position from _result)
               order by columns('(?i)^({ROW_COLUMN}|_position)$'))
         to '{ROWS}' (format parquet, use_tmp_file false);
         select count(columns(*)) from _result"
    );
    let mut session = Session::new()?;
    session.0.current_dir(scratch).args(["-c", &setup, "-c", &format!("{QUERY_PREFIX}{query}")]);
    let output =
        session.sql(&export)?.map_err(|failure| failure.in_query(query, QUERY_PREFIX.len()))?;
    Ok(parse_row(&output)?
        .into_iter()
        .map(|(name, count)| (name, count.as_u64().unwrap_or(0)))
        .collect())
}

/// The one row that the program printed last. Its warnings go to stdout too.
fn parse_row(output: &str) -> Result<Map<String, Value>> {
    let line = output.lines().rev().find_map(|line| Some(&line[line.find("[{\"")?..]));
    let [row] = serde_json::from_str(line.context("DuckDB printed no result")?)?;
    Ok(row)
}

/// One run of the program.
struct Session(Command);

impl Session {
    fn new() -> Result<Self> {
        let mut command = Command::new(duckdb_program()?);
        command.args(["-init", "/dev/null", "-batch", "-bail", "-json"]);
        command.env_clear().env("TZ", "UTC").stdin(Stdio::null()).process_group(0);
        // SAFETY: the function makes one system call, and allocates nothing.
        unsafe {
            command.pre_exec(linux::die_with_parent);
        }
        Ok(Self(command))
    }

    fn sql(mut self, sql: &str) -> Result<Result<String, Failure>> {
        self.0.arg("-c");
        self.run(sql)
    }

    /// Returns what the program printed, or the error that it reported.
    fn run(mut self, last_argument: &str) -> Result<Result<String, Failure>> {
        let output = self.0.arg(last_argument).output().with_context(|| {
            let program = self.0.get_program().display();
            format!(
                "cannot start DuckDB ({program}); install cb again, or set CB_DUCKDB to the program"
            )
        })?;
        ensure!(output.status.code().is_some(), "DuckDB died ({})", output.status);
        Ok(match output.status.success() {
            true => Ok(String::from_utf8(output.stdout)?),
            false => Err(Failure::parse(&String::from_utf8_lossy(&output.stderr))),
        })
    }
}

/// An error that DuckDB reported.
struct Failure {
    message: String,
    /// The byte of the statement that it is about.
    position: Option<usize>,
}

impl Failure {
    fn parse(stderr: &str) -> Self {
        #[derive(Deserialize)]
        struct Exception {
            exception_type: String,
            exception_message: String,
            position: Option<String>,
        }
        let parse = |line: &str| serde_json::from_str::<Exception>(&line[line.find('{')?..]).ok();
        match stderr.lines().find_map(parse) {
            Some(Exception { exception_type, exception_message, position }) => Self {
                message: format!("{exception_type} Error: {}", exception_message.trim()),
                position: position.and_then(|position| position.parse().ok()),
            },
            None => Self { message: stderr.trim().to_owned(), position: None },
        }
    }

    /// The error, with the line of `query` that it is about. The query starts at byte `offset`.
    fn in_query(self, query: &str, offset: usize) -> Error {
        let mut message = self.message;
        if message.starts_with("Permission Error") || message.contains("Table with name") {
            message += "\nA query reads only `answers`, and the files that `data.tables` names";
        }
        // DuckDB's own advice is to change settings, which are locked.
        if message.starts_with("Out of Memory") {
            message = format!(
                "it needs more than {} GiB of memory; `list`, `string_agg` and an UNPIVOT of many \
                 columns cannot use the disk, so give them fewer rows, or reshape the files \
                 beforehand (mappings/wide_matrix.yaml needs no query)",
                MEMORY_LIMIT >> 30
            );
        }
        let query = query.trim_end();
        let Some(at) = self.position.and_then(|position| position.checked_sub(offset)) else {
            return bad_input!("`data.query`: {message}");
        };
        let before = &query[..query.floor_char_boundary(at)];
        let number = before.matches('\n').count() + 1;
        let line = query.lines().nth(number - 1).unwrap_or_default();
        let indent = before.chars().rev().take_while(|&c| c != '\n').count();
        bad_input!(
            "`data.query`, line {number}: {message}\n{number:>5} | {line}\n      | {:indent$}^",
            ""
        )
    }
}
