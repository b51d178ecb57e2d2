//! The position of each mapped column among a row's cells.

/// `None` for a column that the mapping does not name.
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
    pub time: Option<usize>,
    pub feedback: Option<usize>,
    pub truth: usize,
}

impl ColumnIndices {
    /// The column that says how the question was answered.
    pub fn outcome(&self) -> usize {
        self.correct.or(self.answer).or(self.label).expect("the mapping was checked")
    }
}
