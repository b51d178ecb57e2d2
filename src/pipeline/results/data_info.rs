//! What the results say about the data.

use std::collections::BTreeMap;

use anyhow::Result;

use crate::data::{CatalogueEntry, Format, SplitName};
use crate::experiment::Experiment;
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
    for (config, fold) in experiment.data_folds() {
        let Ok(dataset) = models.datasets.get(config, fold) else { continue };
        let summary = &dataset.summary;
        if info.hashes.is_empty() {
            info.rows = split_counts(&summary.rows);
            info.learners = split_counts(&summary.learners);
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

    if let ModelSource::Saved(saved) = &models.source {
        let (record, train) = (saved.manifest.training.as_ref(), SplitName::Train.to_string());
        (info.rows.train, info.learners.train) = record.map_or((0, 0), |it| (it.rows, it.learners));
        info.add_findings(record.map_or(&[], |record| &record.leaks), &[], &[]);
        info.hashes.remove(&train);
        info.hashes.extend(record.map(|record| (train, record.hash.clone())));
    }

    let mut first = None;
    for run in outcomes.iter().filter_map(RunOutcome::finished) {
        warnings.extend(run.dataset().vector_warnings(models.context().engine, run.config.needs)?);
        warnings.extend(run.dataset().members_warning(&run.config.model.kind, run.config.needs));
        if let ModelSource::Saved(saved) = &models.source {
            info.add_findings(model::overlap(saved, run.dataset())?.as_slice(), &[], &[]);
        }
        let scored_rows = (
            run.dataset().splits.test_rows_hash(),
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
