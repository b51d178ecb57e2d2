//! For a table that is refused, the query or the shipped mapping that would read it.

use std::path::Path;

use anyhow::{Error, bail};

use crate::data::io::{HeaderFinder, SourceRow, read_whole_rows};
use crate::error::{bad_input, its_columns};

pub const EXAMPLE_COLUMNS: &str =
    r#", as in { learner = "user_id", concept = "skill", correct = "is_correct" }"#;

pub const CANDIDATES_SKIP_QUERY: &str = "`data.query` does not run on candidates: write them as it \
    would have left them, under `cb`'s own column names, such as `learner` and `concept`";

pub const NO_LEARNER: &str = "if each file is one learner's, set `data.query` to: \
    select *, _file as learner from answers\n\
    Or set `data.mapping` in place of `data.columns`: mappings/ednet.yaml reads EdNet, with \
    `data.tables.questions` set to its questions.csv, and mappings/review_log.yaml reads a log of \
    flashcard reviews (`cb init` writes both)";

pub const WIDE_TABLE: &str = "if each question has a column, then in place of `data.columns`, set \
    `data.mapping` to mappings/wide_matrix.yaml, or to mappings/moodle.yaml for Moodle's grades \
    (`cb init` writes both); a `data.query` can reshape other layouts";

pub const NO_OUTCOME: &str = "`data.query` can compute it, as in: \
    select *, score >= <lowest right score> as correct from answers";

pub const INLINE_COLUMNS: &str = "\nInline `data.columns` override those of `data.mapping`; \
    remove them to use the mapping's own";

/// A column's name in SQL.
pub fn identifier(name: &str) -> String {
    format!("\"{}\"", name.replace('"', "\"\""))
}

/// A line that lists a file's columns, if it has any that can be read.
pub fn columns_of(file: &Path) -> Option<String> {
    let mut names = None;
    _ = read_whole_rows(file.into(), &HeaderFinder::new(""), |row| {
        names = Some(Vec::from_iter(row.columns.iter().map(|column| column.name.clone())));
        bail!("stop after the first row")
    });
    let (file, columns) = (file.display(), its_columns(&names?));
    Some(format!("\nAs for {file}, {columns}"))
}

/// For a role that was given a list of columns.
pub fn several_columns(role: &str, names: &[String]) -> String {
    let names = Vec::from_iter(names.iter().map(|name| identifier(name))).join(", ");
    let (joined, alias) = match role {
        "concept" => (format!("concat_ws('|', {names})"), role.to_owned()),
        "order" => (format!("row_number() over (order by {names}, _row)"), identifier(role)),
        _ => (format!("concat_ws(' ', {names})"), role.to_owned()),
    };
    let join = format!(
        "to combine columns, remove this key and set `data.query` to: \
         select *, {joined} as {alias} from answers"
    );
    if matches!(role, "concept" | "correct" | "answer") {
        format!("{WIDE_TABLE}\nOr, {join}")
    } else {
        join
    }
}

/// How to keep only the rows whose cell passes `test`, which is SQL that follows the column's name.
pub fn keep_rows(row: &SourceRow, column: usize, test: &str) -> String {
    let condition = format!("where {}{test}", identifier(&row.columns[column].name));
    match row.queried {
        Some(_) => format!("to remove such rows, filter them in `data.query`: {condition}"),
        None => {
            format!("to remove such rows, set `data.query` to: select * from answers {condition}")
        }
    }
}

/// How to replace the column by the SQL that `expression` makes from its name.
fn convert(row: &SourceRow, column: usize, expression: impl Fn(&str) -> String) -> String {
    let name = identifier(&row.columns[column].name);
    let replacement = format!("{} as {name}", expression(&name));
    match row.queried {
        Some(_) => format!("convert it in `data.query`: {replacement}"),
        None => format!("set `data.query` to: select * replace ({replacement}) from answers"),
    }
}

pub fn missing_value(row: &SourceRow, column: usize, problem: &str) -> Error {
    row.error(column, &format!("{problem}; {}", keep_rows(row, column, " is not null")))
}

/// For a date that cannot be read without its format, of which `example` is one.
pub fn date_format(row: &SourceRow, column: usize, example: &str) -> String {
    let parse = convert(row, column, |name| format!("strptime({name}, '{example}')"));
    format!("with the dates' own format in place of this one, {parse}")
}

/// For a cell of `correct` that is not a flag. One cell cannot show which values are right, so the
/// queries have placeholders, which are syntax errors until they are filled in.
pub fn bad_outcome(row: &SourceRow, column: usize) -> String {
    let cell = row.cell(column);
    if cell.is_missing() {
        return keep_rows(row, column, " is not null");
    }
    let list = convert(row, column, |name| format!("{name} in (<right values>)"));
    let mut advice = vec![format!("to say which values are right, {list}")];
    if cell.number().is_ok_and(|number| number > 0.0) {
        let has_comma = cell.name().is_ok_and(|text| text.contains(','));
        let threshold = convert(row, column, |name| match has_comma {
            true => format!("replace({name}, ',', '.')::double >= <lowest right score>"),
            false => format!("{name} >= <lowest right score>"),
        });
        advice.push(format!("Or, for scores, {threshold}"));
    }
    let filter = keep_rows(row, column, " not in (<values that are not answers>)");
    advice.push(format!("Or, {filter}"));
    advice.push("Fill in the part in <>, with text in single quotes".into());
    advice.join("\n")
}

/// Adds the shipped mappings to an error about a DataShop export that is read without a query.
pub fn suggest_datashop(error: Error, path: &Path, learner_column: Option<&str>) -> Error {
    if path.is_dir() || learner_column != Some("Anon Student Id") {
        return error;
    }
    bad_input!(
        "{error:#}\nFor a DataShop export, set `data.mapping` to mappings/datashop_steps.yaml, \
         mappings/datashop_transactions.yaml or mappings/kdd_cup.yaml in place of `data.columns` \
         (`cb init` writes them)"
    )
}
