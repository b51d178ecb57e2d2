//! How well the training rows cover each test row.

use rustc_hash::FxHashSet;

use crate::dataset::Split;

#[derive(Clone, Copy)]
pub struct Familiarity {
    /// `None` if no training row has its concept.
    pub concept: Option<ConceptInTraining>,
    /// Whether a training row has its item. `None` if it has no item.
    pub has_item: Option<bool>,
    pub has_learner: bool,
}

#[derive(Clone, Copy)]
pub struct ConceptInTraining {
    pub accuracy: f32,
    /// The share of the concepts that have no more answers than it has.
    pub percentile: f32,
}

impl Familiarity {
    /// `test` must be aligned to the ids of `train`.
    pub fn of_rows(test: &Split, train: &Split) -> Vec<Self> {
        let mut counts = vec![(0_u32, 0_u32); train.known.concepts];
        for row in train.targets() {
            let (answers, correct) = &mut counts[train.columns.concept[row] as usize];
            (*answers, *correct) = (*answers + 1, *correct + u32::from(train.columns.correct[row]));
        }
        let mut sizes = Vec::from_iter(counts.iter().map(|count| count.0).filter(|&size| size > 0));
        sizes.sort_unstable();
        let describe = |&(answers, correct): &(u32, u32)| {
            (answers > 0).then(|| ConceptInTraining {
                accuracy: correct as f32 / answers as f32,
                percentile: sizes.partition_point(|&size| size <= answers) as f32
                    / sizes.len() as f32,
            })
        };
        let concepts = &Vec::from_iter(counts.iter().map(describe));
        let learners = FxHashSet::from_iter(train.learners.iter());
        let rows = test.histories().flat_map(|history| {
            // A history that does not continue an earlier one is another person's, whatever its name.
            let has_learner =
                learners.contains(history.learner) && !test.is_target(history.rows.start);
            history.rows.map(move |row| Self {
                concept: concepts.get(test.columns.concept[row] as usize).copied().flatten(),
                has_item: test.item(row).map(|item| (item.0 as usize) < train.known.items),
                has_learner,
            })
        });
        rows.collect()
    }
}
