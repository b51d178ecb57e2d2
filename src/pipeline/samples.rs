//! Scores every run on the rows that some run was sampled to, so that they can be compared.

use anyhow::Result;

use super::chain::Pipeline;
use super::config::Config;
use super::execute::{Execution, Repeat, State, all_of};
use super::export::pool;
use super::steps::score::Scores;
use crate::data::Role;
use crate::engine::fan_out;
use crate::report::{RunResult, Sample};

impl Pipeline<'_> {
    /// A table for each distinct sample, unless all runs share it.
    pub(super) fn samples(
        &self,
        executions: &[Execution],
        results: &[RunResult],
    ) -> Result<Vec<Sample>> {
        let done = executions.iter().zip(results).filter_map(|(execution, result)| {
            let State::Done(config, repeats) = &execution.state else { return None };
            Some((&**config, &repeats[..], result))
        });
        let done: Vec<(&Config, &[Repeat], &RunResult)> = done.collect();
        let split = |repeat: &Repeat| repeat.validated.dataset.split(Role::Test);
        let (mut samples, mut seen) = (Vec::new(), Vec::new());
        for &(Config { eval, .. }, own, _) in done.iter().filter(|(.., result)| result.sample) {
            if seen.contains(&eval) || done.iter().all(|(config, ..)| config.eval == *eval) {
                continue;
            }
            seen.push(eval);
            let mut peers = done.clone();
            // A language model has predicted its own sample alone.
            peers.retain(|(config, repeats, _)| {
                let has_rows = config.eval == *eval || config.llm.is_none();
                has_rows && split(&repeats[0]).same_content(&split(&own[0]))
            });
            let runs = all_of(fan_out(&peers, |&(_, repeats, result)| {
                let label = format!("{}, sample", result.name);
                let score = |repeat: &Repeat| {
                    let scored =
                        self.score(eval, &split(repeat), &repeat.prediction, Role::Test, &label)?;
                    Scores::open(&scored.path(""))
                };
                let scores = repeats.iter().map(score).collect::<Result<Vec<_>>>()?;
                Ok(RunResult {
                    name: result.name.clone(),
                    kind: result.kind.clone(),
                    audit: result.audit,
                    sample: true,
                    test: Some(pool(&Vec::from_iter(&scores), true)),
                    ..RunResult::default()
                })
            }))?;
            samples.push(Sample { rows: eval.max_rows.most(), runs });
        }
        Ok(samples)
    }
}
