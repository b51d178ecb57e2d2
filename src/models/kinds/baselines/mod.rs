//! Baselines that count at most, and learn nothing about a learner.

mod always_correct;
mod concept_mean;
mod confusion_prior;
mod oracle;
mod random;
