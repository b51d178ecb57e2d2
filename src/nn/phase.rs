//! Whether a network is being trained or evaluated.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Phase {
    Training,
    /// Validation or prediction: no dropout, and no regularisation or auxiliary terms in the loss.
    Evaluation,
}

impl Phase {
    pub fn is_training(self) -> bool {
        self == Self::Training
    }
}
