//! What the results say about the data.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use anyhow::Result;

use crate::data::{CatalogueEntry, Format, SplitName, Splitting};
use crate::experiment::{Config, Experiment};
use crate::models::saved::Roster;
use crate::pipeline::model::{self, ModelSource, Models};
use crate::pipeline::run::RunOutcome;
use crate::report::{Citation, DataInfo, SplitCounts};

/// The learners in each split of the real CleverBirds data.
const CLEVERBIRDS: SplitCounts = SplitCounts { train: 28_100, val: 6_021, test: 6_023 };

/// Describes the first data set, and collects the warnings about all of them.
pub fn data_info(
    models: &Models,
    experiment: &Experiment,
    outcomes: &[RunOutcome],
) -> Result<DataInfo> {
    let mut info = DataInfo::default();
    let mut warnings = Vec::new();
    // A run with fewer training learners does not describe the data.
    let mut folds = experiment.data_folds();
    folds.sort_by_key(|(config, _)| Reverse(config.train_learners.unwrap_or_default().as_usize()));
    for (config, fold) in folds {
        let Ok(dataset) = models.datasets.get(config, fold) else { continue };
        let summary = &dataset.summary;
        if info.hashes.is_empty() {
            let scored = models.datasets.scored(config).unwrap_or_else(|_| dataset.clone());
            let test = SplitName::Test;
            info.rows =
                SplitCounts { test: scored.summary.rows[&test], ..split_counts(&summary.rows) };
            info.learners = SplitCounts {
                test: scored.summary.learners[&test],
                ..split_counts(&summary.learners)
            };
            info.totals = Some(summary.totals);
            info.cleverbirds = config.format == Format::Cleverbirds
                && !summary.simulated
                && info.learners == CLEVERBIRDS;
            let names = SplitName::ALL.map(|name| name.to_string());
            info.hashes = names.into_iter().zip(dataset.hashes()).collect();
        }
        let side_tables = dataset.side_tables.iter().map(|(_, file)| file);
        info.files.extend(dataset.files.iter().chain(side_tables).map(|file| {
            (file.hash(), file.file_name().unwrap_or_default().to_string_lossy().into_owned())
        }));
        info.citations.extend(config.dataset.as_deref().and_then(CatalogueEntry::named).map(cite));
        info.simulated |= summary.simulated;
        info.add_findings(&summary.leaks, &summary.notes, &summary.warnings);
    }

    if let [Config { saved: Some(saved), .. }] = Vec::from_iter(experiment.configs())[..] {
        let (record, train) = (saved.manifest.training.as_ref(), SplitName::Train.to_string());
        (info.rows.train, info.learners.train) = record.map_or((0, 0), |it| (it.rows, it.learners));
        info.hashes.remove(&train);
        info.hashes.extend(record.map(|record| (train, record.hash.clone())));
    }

    let mut first = None;
    for (listed, outcome) in experiment.runs.iter().zip(outcomes) {
        let Some(run) = outcome.finished() else { continue };
        warnings.extend(run.dataset().vector_warnings(models.context().engine, run.config.needs)?);
        warnings.extend(run.dataset().members_warning(&run.config.model.kind, run.config.needs));
        if let Some(earlier) = run.config.earlier_model() {
            let leaks = earlier.manifest.training.as_ref().map_or(&[][..], |record| &record.leaks);
            let train = run.dataset().split(SplitName::Train).hash();
            let is_same_split =
                earlier.manifest.training.as_ref().is_some_and(|it| it.hash == train);
            let is_unchecked = !is_same_split
                && earlier.needs.method.reads_train()
                && Roster::open(earlier.files())?.is_empty();
            let note = is_unchecked.then(|| {
                format!("{}: this cache does not know the saved model's training learners, so the audit cannot tell whether any are tested here", listed.name)
            });
            info.add_findings(leaks, note.as_slice(), &[]);
            if run.config.data.split == Splitting::Date
                && model::knows_later_dates(earlier, &run.scored)?
            {
                warnings.push(format!("{}: the saved model was trained on answers later than some test rows, so its scores are not a forecast", listed.name));
            }
            if models.source == ModelSource::CachedNetworks {
                info.add_findings(
                    model::overlap(earlier, &run.scored, run.config.data.split)?.as_slice(),
                    &[],
                    &[],
                );
            }
        }
        if listed.variant.of.is_some() {
            continue;
        }
        let scored_rows = (
            run.scored.splits.test_rows_hash(),
            run.config.eval.skip_first,
            run.config.eval.observed,
        );
        if *first.get_or_insert_with(|| scored_rows.clone()) != scored_rows {
            warnings.push(
                "the runs differ in their test data or `eval` settings, so each is ranked only among \
                 those that were scored on the same rows"
                    .into(),
            );
        }
    }
    warnings.into_iter().for_each(|warning| info.warn(warning));
    Ok(info)
}

fn cite(CatalogueEntry { title, citation, source, terms, .. }: &CatalogueEntry) -> Citation {
    let [title, reference, source, terms] = [title, citation, source, terms].map(String::clone);
    Citation { title, reference, source, terms }
}

fn split_counts(counts: &BTreeMap<SplitName, usize>) -> SplitCounts {
    let [train, val, test] = SplitName::ALL.map(|name| counts[&name]);
    SplitCounts { train, val, test }
}
