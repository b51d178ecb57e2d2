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
    pub location: Option<usize>,
    pub week: Option<usize>,
    pub truth: usize,
}

impl ColumnIndices {
    /// The columns that say who is asked what, and when, with the names of their roles.
    pub fn question_roles(&self) -> impl Iterator<Item = (&'static str, usize)> {
        let roles = [
            ("learner", Some(self.learner)),
            ("concept", Some(self.concept)),
            ("item", self.item),
            ("options", self.options),
            ("key", self.key),
            ("quiz", self.quiz),
            ("time", self.clock),
            ("location", self.location),
            ("week", self.week),
        ];
        roles.into_iter().filter_map(|(role, column)| Some((role, column?)))
    }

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
