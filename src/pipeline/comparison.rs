//! Analyses finished runs, and compares those that were scored on the same rows.

use anyhow::Result;

use super::chain::Pipeline;
use super::execute::{Execution, Repeat, State, all_of};
use crate::data::SplitName;
use crate::engine::{Artifact, Input, fan_out};
use crate::eval::{Analysis, RowSelection, RunComparisons};
use crate::experiment::Config;
use crate::json;
use crate::report::{self, RunResult, SampleResults};
use crate::steps::analyse::{self, Analyse, Compare, Stratify};

impl Pipeline<'_> {
    /// Analyses a run's seeds and folds on the selected test rows.
    pub(super) fn analyse(
        &self,
        repeats: &[Repeat],
        selection: &RowSelection,
        label: &str,
    ) -> Result<Artifact> {
        let dataset = &repeats[0].validated.dataset;
        let (train, split) = (dataset.split(SplitName::Train), dataset.split(SplitName::Test));
        let strata =
            self.engine.run(&Stratify { train, test: split.clone() }, "test rows")?.as_input();
        let scored = |Repeat { prediction, .. }: &Repeat| {
            Ok((
                prediction.clone(),
                self.score(selection, &split, prediction, SplitName::Test, label)?.as_input(),
            ))
        };
        let repeats = repeats.iter().map(scored).collect::<Result<_>>()?;
        let (selection, common_names) = (selection.clone(), dataset.common_names());
        Ok(self.engine.run(&Analyse { split, selection, strata, common_names, repeats }, label)?)
    }

    /// Gives each run that has an analysis its standing among its peers.
    pub(super) fn compare(
        &self,
        runs: &mut [RunResult],
        analyses: &[Option<Input>],
        baseline: Option<&str>,
    ) -> Result<()> {
        report::compare_runs(runs, baseline, |peers, baseline| {
            let analyses = peers.iter().filter_map(|&index| analyses[index].clone()).collect();
            let standings = self.engine.run(&Compare { analyses, baseline }, "the runs")?;
            json::read::<Vec<RunComparisons<usize>>>(&standings.path(analyse::STANDINGS))
        })
    }

    /// Scores every run on each sample that some of them were held to, unless all were.
    pub(super) fn samples(
        &self,
        executions: &[Execution],
        results: &[RunResult],
        baseline: Option<&str>,
    ) -> Result<Vec<SampleResults>> {
        let done = executions.iter().zip(results).filter_map(|(execution, result)| {
            let State::Done { config, repeats, .. } = &execution.state else { return None };
            Some((&**config, &repeats[..], result))
        });
        let done: Vec<(&Config, &[Repeat], &RunResult)> = done.collect();
        let split = |repeats: &[Repeat]| repeats[0].validated.dataset.split(SplitName::Test);
        let (mut samples, mut seen) = (Vec::new(), Vec::new());
        for &(Config { eval, .. }, own, _) in done.iter().filter(|(.., result)| result.sample) {
            if seen.contains(&eval) || done.iter().all(|(config, ..)| config.eval == *eval) {
                continue;
            }
            seen.push(eval);
            let mut peers = done.clone();
            // A language model has predicted its own sample alone.
            peers.retain(|(config, repeats, _)| {
                (config.eval == *eval || config.llm.is_none())
                    && split(repeats).same_content(&split(own))
            });
            let rescored = all_of(fan_out(&peers, |&(_, repeats, whole)| {
                let analysis =
                    self.analyse(repeats, eval, &format!("{}, sample", whole.name))?.as_input();
                let RunResult { name, kind, audit, .. } = whole;
                let mut result = RunResult {
                    name: name.clone(),
                    kind: kind.clone(),
                    audit: *audit,
                    ..RunResult::default()
                };
                result.set_scores(Analysis::open(&analysis)?);
                Ok((RunResult { sample: true, ..result }, Some(analysis)))
            }))?;
            let (mut runs, analyses): (Vec<_>, Vec<_>) = rescored.into_iter().unzip();
            self.compare(&mut runs, &analyses, baseline)?;
            samples.push(SampleResults { rows: eval.max_rows.as_usize(), runs });
        }
        Ok(samples)
    }
}
