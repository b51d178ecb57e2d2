//! Refuses a query whose rows could differ from one run to the next, since its result is cached.

use anyhow::Result;
use serde_json::Value;

use super::duckdb;
use crate::error::{bad_input, require};

const CLOCK_FUNCTIONS: [&str; 12] = [
    "ago",
    "current_date",
    "current_localtime",
    "current_localtimestamp",
    "get_current_time",
    "get_current_timestamp",
    "now",
    "pg_conf_load_time",
    "pg_postmaster_start_time",
    "today",
    "transaction_timestamp",
    "uuidv7",
];
/// These are written like columns, and read the clock unless there is a column of that name.
const CLOCK_KEYWORDS: [&str; 5] =
    ["current_date", "current_time", "current_timestamp", "localtime", "localtimestamp"];

/// `columns` are those of the answers.
pub fn require_repeatable(query: &str, columns: &[&str]) -> Result<()> {
    let tree = duckdb::syntax_tree(query)?;
    let mut nodes = vec![&tree];
    while let Some(node) = nodes.pop() {
        require!(
            node["sample"]["seed"] != -1,
            "`data.query` samples without a seed, so each run would give other rows. Add one, as in \
             `using sample 10% (bernoulli, 1)`, or set `data.max_learners` to keep whole histories"
        );
        if let Some(name) = clock_read(node, columns) {
            return Err(bad_input!(
                "`data.query` reads the clock with `{name}`, so each run could give other rows. \
                 Write the date that you mean, as in `date '2024-09-01'`"
            ));
        }
        nodes.extend(node.as_array().into_iter().flatten());
        nodes.extend(node.as_object().into_iter().flat_map(|fields| fields.values()));
    }
    Ok(())
}

/// The function or keyword with which this node reads the clock, if it does.
fn clock_read<'a>(node: &'a Value, columns: &[&str]) -> Option<&'a str> {
    let is_among =
        |names: &[&str], name: &str| names.iter().any(|it| it.eq_ignore_ascii_case(name));
    if let Some(name) = node["function_name"].as_str() {
        // With one argument, `age` counts up to today.
        let is_age = is_among(&["age"], name) && node["children"].as_array()?.len() == 1;
        return (is_age || is_among(&CLOCK_FUNCTIONS, name)).then_some(name);
    }
    let [name] = node["column_names"].as_array()?.as_slice() else { return None };
    name.as_str().filter(|name| is_among(&CLOCK_KEYWORDS, name) && !is_among(columns, name))
}
