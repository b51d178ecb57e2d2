//! One-parameter item response theory (Rasch, 1960), with an ability that is estimated anew after
//! each answer, as in Wilson et al. (2016): <https://arxiv.org/abs/1604.02336>
//!
//! An item's easiness is its concepts' mean plus a term of its own. These are fitted together with
//! the training learners' abilities, and then frozen.

use anyhow::Result;
use cb_runtime::kinds::{ByConcept, Exported, OnlineModel, irt};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::config::Positive;
use crate::dataset::Column;
use crate::models::api::{Fit, FitMethod, Model, Needs, Predictor, Saved};
use crate::models::parameters::Parameters;
use crate::models::registry::register;
use crate::models::search_space::SearchSpace;
use crate::models::support::classical::{ConceptParameters, difficulties};
use crate::models::support::online::replay;
use crate::models::support::sparse::{self, SparseMatrix};

register!("irt" => Irt);

const ITEMS_FILE: &str = "items";

/// The Rasch model: the logit of a right answer is the learner's ability minus a difficulty.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Irt {
    /// The standard deviation of the normal prior on abilities.
    ability_std: Positive,
    /// The penalty on the squared difficulties of concepts and items: scikit-learn's `1 / C`.
    l2: Positive,
}

impl Default for Irt {
    fn default() -> Self {
        Self { ability_std: Positive(1.0), l2: Positive(2.0) }
    }
}

impl Irt {
    pub fn train(&self, fit: &Fit) -> irt::Irt {
        // The columns are the intercept, the concepts, the items and the learners.
        let split = &fit.train().split;
        let first_item = 1 + split.known.concepts;
        let first_learner = first_item + split.known.items;
        let (mut inputs, mut labels) = (SparseMatrix::default(), Vec::new());
        for row in fit.sample(fit.train()) {
            let question = split.question(row);
            let share = 1.0 / question.members.len() as f32;
            let members = question.members.iter().map(|member| (1 + member.0 as usize, share));
            let item = question.item.map(|item| first_item + item.0 as usize);
            let indicators = [0, first_learner + split.learner_of(row)].into_iter().chain(item);
            inputs.push(members.chain(indicators.map(|column| (column, 1.0))));
            labels.push(split.answer(row).correct);
        }
        let mut penalties = vec![0.01];
        penalties.resize(first_learner, self.l2.0);
        penalties.resize(first_learner + split.learners.len(), self.ability_std.0.powi(-2));
        let weights = sparse::solve(&inputs, &labels, &penalties, |line| fit.monitor.log(line));

        let known = weights[1..first_item].iter().map(|concept| weights[0] + concept).collect();
        irt::Irt {
            ability_std: self.ability_std.0,
            concepts: ByConcept { known, unseen: weights[0] },
            items: weights[first_item..first_learner].to_vec(),
        }
    }

    fn open(&self, saved: &Saved) -> Result<irt::Irt> {
        Ok(irt::Irt {
            ability_std: self.ability_std.0,
            concepts: ConceptParameters::open(saved.folder)?.by_concept()?,
            items: Column::open(&saved.folder.join(ITEMS_FILE))?.to_vec(),
        })
    }
}

impl Model for Irt {
    fn search_space(&self) -> SearchSpace {
        SearchSpace::default().log("model.ability_std", 0.25..=4.0).log("model.l2", 0.03..=100.0)
    }

    fn needs(&self) -> Needs {
        Needs { members: true, candidates: true, ..FitMethod::Solver.into() }
    }

    fn memory(&self, rows: usize, _inputs: usize) -> usize {
        rows * 72
    }

    fn fit(&self, fit: &Fit) -> Result<()> {
        let irt::Irt { concepts, items, .. } = self.train(fit);
        Column::save(&items, &fit.folder.join(ITEMS_FILE))?;
        ConceptParameters::save(concepts.known.into_iter(), concepts.unseen, fit.folder)
    }

    fn load(&self, saved: &Saved) -> Result<Box<dyn Predictor + '_>> {
        self.open(saved).map(replay)
    }

    fn export(&self, saved: &Saved) -> Result<Exported> {
        Ok(self.open(saved)?.export())
    }

    fn parameters(&self, saved: &Saved) -> Result<Parameters> {
        difficulties(saved, self.open(saved)?.items.into_iter())
    }
}
