//! The sequence of calls that make up one audit.

use super::budget::RowBudget;
use super::outcome::{AuditOutcome, EarlyExit};
use super::probes::{Learners, Probe};
use super::thresholds::MAX_NOISE;
use super::variant::{AuditTarget, LearnerNaming, Outputs, PredictFn, Shift, Variant};
use super::{cause, lookup, screen, small_leaks};
use crate::dataset::{Prediction, Split};

/// The most calls that one set of probes may take, for a program that accepts no new names.
const MAX_CALLS: usize = 4;

/// Audits a model on `split`. `scored` is the prediction that its scores come from, if one exists.
pub fn audit(
    split: &Split,
    scored: Option<&Prediction>,
    budget: RowBudget,
    predict: PredictFn,
) -> anyhow::Result<AuditOutcome> {
    let mut auditor = Auditor::new(split, predict);
    let (leak, size) = match auditor.run(scored, budget) {
        Ok(()) => (None, 0.0),
        Err(EarlyExit::Leak { evidence, size }) => (Some(evidence), size),
        Err(EarlyExit::Error(error)) => return Err(error),
    };
    Ok(AuditOutcome { leak, largest_shift: auditor.largest_shift.max(size) })
}

struct Auditor<'a> {
    model: AuditTarget<'a>,
    largest_shift: f32,
}

impl<'a> Auditor<'a> {
    fn new(split: &'a Split, predict: PredictFn<'a>) -> Self {
        Self {
            model: AuditTarget { split, predict, naming: LearnerNaming::Real },
            largest_shift: 0.0,
        }
    }

    fn run(&mut self, scored: Option<&Prediction>, budget: RowBudget) -> Result<(), EarlyExit> {
        let learners = Learners::sample(self.model.split, budget);
        self.check_sample(&learners.prefixes(), scored)?;
        let mut probes = learners.probes(screen::suspects(self.model, &learners)?, scored);
        probes.truncate(self.model.names_available().saturating_mul(MAX_CALLS));
        // In the split's order, so that the probe of its last row is the last row of a call.
        probes.sort_by_key(|probe| probe.row);
        self.check_probes(&probes)
    }

    /// Predicts a sample under its real names and then under others, which later calls keep to.
    fn check_sample(
        &mut self,
        sample: &[Variant],
        scored: Option<&Prediction>,
    ) -> Result<(), EarlyExit> {
        let model = self.model;
        let real = model.predict(sample)?;
        if let Some(scored) = scored {
            let scored = Vec::from_iter(sample.iter().map(|copy| model.outputs_in(scored, copy)));
            self.compare(sample, [&scored, &real])?;
        }
        self.model.naming = lookup::check_names(model, sample, &real)?;
        lookup::check_items(model, sample, &real)
    }

    fn check_probes(&mut self, probes: &[Probe]) -> Result<(), EarlyExit> {
        let variants = |variant: fn(&Probe) -> Variant| Vec::from_iter(probes.iter().map(variant));
        let baseline = self.model.predict(&variants(Probe::unchanged))?;

        // This call has the baseline's shape, so most models round exactly as they did there.
        let changed = variants(Probe::changed);
        let outputs = self.model.predict(&changed)?;
        self.compare(&changed, [&baseline, &outputs])?;
        small_leaks::check(self.model, probes, [&baseline, &outputs])?;

        let truncated = variants(Probe::truncated);
        self.compare(&truncated, [&baseline, &self.model.predict(&truncated)?])
    }

    /// Stops if a checked row of `variants` moved by more than rounding can explain.
    fn compare(&mut self, variants: &[Variant], outputs: [&[Outputs]; 2]) -> Result<(), EarlyExit> {
        let shift = Shift::largest(self.model.split, variants, outputs);
        self.largest_shift = self.largest_shift.max(shift.size);
        if shift.size > MAX_NOISE {
            let evidence = cause::explain(self.model, variants, outputs[1], shift)?;
            return Err(EarlyExit::Leak { evidence, size: shift.size });
        }
        Ok(())
    }
}
