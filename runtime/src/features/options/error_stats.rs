//! Which distractors a learner picks when they answer incorrectly.

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use crate::features::outcomes::OutcomeCounts;
use crate::question::{Answer, ConceptId, OptionId, Question};

/// How often distractors were shown and picked, over one learner's incorrect answers so far.
#[derive(Default, Serialize, Deserialize)]
pub struct ErrorStats {
    pub by_option: FxHashMap<OptionId, OutcomeCounts>,
    /// By the distractor's index among the options.
    pub by_index: FxHashMap<usize, OutcomeCounts>,
    /// By how many taxonomic ranks (genus, family) the distractor shares with the concept.
    pub by_shared_ranks: [OutcomeCounts; 3],
    /// The position in the history at which each distractor was last picked for each concept.
    pub last_picked: FxHashMap<(ConceptId, OptionId), u32>,
}

impl ErrorStats {
    /// `shared_ranks` returns whether an option has the same genus, and family, as the concept.
    pub fn observe(
        &mut self,
        question: &Question,
        answer: Answer,
        shared_ranks: impl Fn(OptionId) -> [bool; 2],
    ) {
        if answer.correct {
            return;
        }
        for (index, option) in question.distractors() {
            let picked = answer.pick == Some(index);
            let [genus, family] = shared_ranks(option).map(usize::from);
            self.by_option.entry(option).or_default().observe(picked);
            self.by_index.entry(index).or_default().observe(picked);
            self.by_shared_ranks[genus + family].observe(picked);
            if picked {
                for &member in question.members {
                    self.last_picked.insert((member, option), question.position);
                }
            }
        }
    }
}
