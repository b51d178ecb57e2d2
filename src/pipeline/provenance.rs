//! What a report says of its data, and of how it came about.

use std::collections::BTreeMap;
use std::path::Path;
use std::process::Command;

use anyhow::Result;

use super::chain::{Fitting, Pipeline};
use super::execute::{Execution, State};
use crate::data::{Format, SplitName};
use crate::dataset::Split;
use crate::experiment::Experiment;
use crate::nn::LIBTORCH;
use crate::report::{DataInfo, Provenance, SplitCounts};

/// The learners in each split of the real CleverBirds data.
const CLEVERBIRDS: SplitCounts = SplitCounts { train: 28_100, val: 6_021, test: 6_023 };

/// The commit that a folder's repository is at, marked if tracked files have changed since.
pub fn commit(folder: &Path) -> Option<String> {
    let mut git = Command::new("git");
    git.args(["describe", "--always", "--abbrev=40", "--dirty", "--exclude=*"]);
    let output = git.current_dir(Path::new(".").join(folder)).output().ok()?;
    output.status.success().then(|| String::from_utf8_lossy(&output.stdout).trim().to_owned())
}

/// The text less the name and password of any address in it.
fn without_credentials(text: &str) -> String {
    let mut parts = text.split("://");
    let first = parts.next().unwrap_or_default().to_owned();
    parts.fold(first, |before, part| {
        let authority = part.split('/').next().unwrap_or_default();
        format!("{before}://{}", &part[authority.rfind('@').map_or(0, |at| at + 1)..])
    })
}

pub fn provenance(experiment: &Experiment) -> Provenance {
    let word = |word: std::ffi::OsString| {
        let word = without_credentials(&word.to_string_lossy());
        let is_plain =
            !word.is_empty() && word.chars().all(|c| c.is_alphanumeric() || "-_=./:,".contains(c));
        if is_plain { word } else { shlex::try_quote(&word).map(Into::into).unwrap_or_default() }
    };
    let words: Vec<String> = std::env::args_os().skip(1).map(word).collect();
    Provenance {
        command: format!("cb {}", words.join(" ")),
        commit: commit(&experiment.folder),
        libtorch: LIBTORCH.into(),
    }
}

impl Pipeline<'_> {
    /// Describes the first data set, and gathers the warnings of all.
    pub(super) fn facts(
        &self,
        experiment: &Experiment,
        executions: &[Execution],
    ) -> Result<DataInfo> {
        let mut facts = DataInfo::default();
        for (data, fold) in experiment.sources() {
            let Ok(dataset) = self.dataset(data, fold) else { continue };
            let summary = &dataset.summary;
            if facts.hashes.is_empty() {
                let per_split = |counts: &BTreeMap<SplitName, usize>| {
                    let [train, val, test] = SplitName::ALL.map(|role| counts[&role]);
                    SplitCounts { train, val, test }
                };
                (facts.rows, facts.learners) =
                    (per_split(&summary.rows), per_split(&summary.learners));
                facts.cleverbirds = data.format == Format::Cleverbirds
                    && !summary.simulated
                    && facts.learners == CLEVERBIRDS;
                facts.hashes = SplitName::ALL
                    .map(|role| (role.to_string(), dataset.split(role).hash()))
                    .into();
            }
            let name =
                |file: &Path| file.file_name().unwrap_or_default().to_string_lossy().into_owned();
            facts.files.extend(dataset.files.iter().map(|file| (file.hash(), name(file))));
            facts.simulated |= summary.simulated;
            summary.warnings.iter().for_each(|warning| facts.warn(warning.clone()));
        }

        let mut first = None;
        for execution in executions {
            let State::Done { config, repeats, .. } = &execution.state else { continue };
            let dataset = &repeats[0].validated.dataset;
            if dataset.gives_photos(config.needs) {
                self.photos(dataset)?.1.into_iter().for_each(|warning| facts.warn(warning));
            }
            let test = dataset.split(SplitName::Test);
            if let Fitting::Use(saved) = &self.fitting {
                saved
                    .overlap(&Split::open(&test)?)?
                    .into_iter()
                    .for_each(|warning| facts.warn(warning));
            }
            let (first_test, skipped) = first.get_or_insert((test.clone(), config.eval.skip_first));
            if !first_test.same_content(&test) || *skipped != config.eval.skip_first {
                facts.warn("the runs differ in their test data or `eval` settings, so compare them with care".into());
            }
        }
        Ok(facts)
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn an_address_loses_its_credentials_and_keeps_its_revision() {
        let text = "a={uri='http://u:p==@w@host/x'} b=hf://datasets/o/n@main";
        assert_eq!(super::without_credentials(text), text.replace("u:p==@w@", ""));
    }
}
