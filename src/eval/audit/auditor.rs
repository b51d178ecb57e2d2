//! The sequence of calls that make up one audit.

use super::probes::{Learners, Probe};
use super::variant::{Naming, Outputs, Shift, Subject, Variant};
use super::{Budget, MAX_NOISE, PredictFn, Stop, cause, lookup, screen, small_leaks};
use crate::dataset::{Prediction, Split};

/// The most calls that one set of probes may take, for a program that accepts no new names.
const MAX_CALLS: usize = 4;

pub struct Auditor<'a> {
    subject: Subject<'a>,
    pub largest_shift: f32,
}

impl<'a> Auditor<'a> {
    pub fn new(split: &'a Split, predict: PredictFn<'a>) -> Self {
        Self { subject: Subject { split, predict, naming: Naming::Real }, largest_shift: 0.0 }
    }

    pub fn run(&mut self, scored: Option<&Prediction>, budget: Budget) -> Result<(), Stop> {
        let learners = Learners::sample(self.subject.split, budget);
        self.check_sample(&learners.prefixes(), scored)?;
        let mut probes = learners.probes(screen::suspects(self.subject, &learners)?, scored);
        probes.truncate(self.subject.names_available().saturating_mul(MAX_CALLS));
        // In the split's order, so that the probe of its last row is the last row of a call.
        probes.sort_by_key(|probe| probe.row);
        self.check_probes(&probes)
    }

    /// Predicts a sample under its real names and then under others, which later calls keep to.
    fn check_sample(
        &mut self,
        sample: &[Variant],
        scored: Option<&Prediction>,
    ) -> Result<(), Stop> {
        let subject = self.subject;
        let real = subject.predict(sample)?;
        if let Some(scored) = scored {
            let scored = Vec::from_iter(sample.iter().map(|copy| subject.outputs_in(scored, copy)));
            self.compare(sample, [&scored, &real])?;
        }
        self.subject.naming = lookup::check_names(subject, sample, &real)?;
        lookup::check_items(subject, sample, &real)
    }

    fn check_probes(&mut self, probes: &[Probe]) -> Result<(), Stop> {
        let variants = |variant: fn(&Probe) -> Variant| Vec::from_iter(probes.iter().map(variant));
        let baseline = self.subject.predict(&variants(Probe::unchanged))?;

        // This call has the baseline's shape, so most models round exactly as they did there.
        let changed = variants(Probe::changed);
        let outputs = self.subject.predict(&changed)?;
        self.compare(&changed, [&baseline, &outputs])?;
        small_leaks::check(self.subject, probes, [&baseline, &outputs])?;

        let truncated = variants(Probe::truncated);
        self.compare(&truncated, [&baseline, &self.subject.predict(&truncated)?])
    }

    /// Stops if a checked row of `variants` moved by more than rounding can explain.
    fn compare(&mut self, variants: &[Variant], outputs: [&[Outputs]; 2]) -> Result<(), Stop> {
        let shift = Shift::largest(self.subject.split, variants, outputs);
        self.largest_shift = self.largest_shift.max(shift.size);
        if shift.size > MAX_NOISE {
            let evidence = cause::explain(self.subject, variants, outputs[1], shift)?;
            return Err(Stop::Leak { evidence, size: shift.size });
        }
        Ok(())
    }
}
