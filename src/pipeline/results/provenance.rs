//! The command, commit and libraries that produced the results.

use crate::data::query::duckdb_version;
use crate::experiment::Experiment;
use crate::native::{LIBTORCH, XGBOOST};
use crate::pipeline::git;
use crate::report::Provenance;

/// The text without the user name and password of any URL in it.
fn without_credentials(text: &str) -> String {
    let mut parts = text.split("://");
    let first = parts.next().unwrap_or_default().to_owned();
    parts.fold(first, |before, part| {
        let authority = part.split('/').next().unwrap_or_default();
        format!("{before}://{}", &part[authority.rfind('@').map_or(0, |at| at + 1)..])
    })
}

pub fn provenance(experiment: &Experiment) -> Provenance {
    let quote = |word: std::ffi::OsString| {
        let word = without_credentials(&word.to_string_lossy());
        let is_plain =
            !word.is_empty() && word.chars().all(|c| c.is_alphanumeric() || "-_=./:,".contains(c));
        if is_plain { word } else { shlex::try_quote(&word).map(Into::into).unwrap_or_default() }
    };
    let words: Vec<String> = std::env::args_os().skip(1).map(quote).collect();
    let has_query = experiment.configs().any(|config| config.data.query.is_some());
    let now = jiff::Timestamp::now();
    Provenance {
        date: Some(now.strftime("%Y-%m-%dT%H:%M:%SZ").to_string()),
        command: format!("cb {}", words.join(" ")),
        commit: git::commit(experiment),
        libtorch: LIBTORCH.id.clone(),
        xgboost: Some(XGBOOST.id.clone()),
        duckdb: has_query.then(duckdb_version).and_then(Result::ok),
        parts: Vec::new(),
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_url_loses_its_credentials_and_keeps_its_revision() {
        let text = "a={uri='http://u:p==@w@host/x'} b=hf://datasets/o/n@main";
        assert_eq!(super::without_credentials(text), text.replace("u:p==@w@", ""));
    }
}
