//! Baselines that ignore the learner's history.

mod always_correct;
mod concept_mean;
mod confusion_prior;
mod oracle;
mod random;
