//! The position of each mapped column among a row's cells.

/// `None` for a column that the mapping does not name.
#[derive(Clone, Copy)]
pub struct ColumnIndices {
    pub learner: usize,
    pub concept: usize,
    pub correct: Option<usize>,
    pub answer: Option<usize>,
    pub label: Option<usize>,
    pub order: Option<usize>,
    pub item: Option<usize>,
    pub options: Option<usize>,
    pub key: Option<usize>,
    pub split: Option<usize>,
    pub quiz: Option<usize>,
    /// The column `time`, or else `answered`.
    pub clock: Option<usize>,
    /// Set only if there is a `time` too.
    pub answered: Option<usize>,
    pub feedback: Option<usize>,
    pub truth: usize,
}

impl ColumnIndices {
    /// Removes and returns the columns that a question has only once it is answered.
    pub fn take_answer_columns(&mut self) -> impl Iterator<Item = usize> + use<> {
        let Self { correct, answer, label, order, answered, split, feedback, .. } = self;
        [correct, answer, label, order, answered, split, feedback]
            .map(Option::take)
            .into_iter()
            .flatten()
    }

    /// The column that says how the question was answered.
    pub fn outcome(&self) -> usize {
        self.correct.or(self.answer).or(self.label).expect("the mapping was checked")
    }
}
