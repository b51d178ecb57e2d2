//! One-parameter item response theory (Rasch, 1960), with an ability that is estimated anew after
//! each answer, as in Wilson et al. (2016): <https://arxiv.org/abs/1604.02336>
//!
//! An item's easiness is its concepts' mean plus a term of its own. These are fitted together with
//! the training learners' abilities, and then frozen.

use std::array;

use anyhow::Result;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::config::Positive;
use crate::dataset::{Column, Prediction};
use crate::models::api::{Fit, FitMethod, Model, ModelInput, Needs, Predictor, Saved, predictor};
use crate::models::parameters::Parameters;
use crate::models::registry::register;
use crate::models::search_space::SearchSpace;
use crate::models::support::classical::{ConceptParameters, difficulties, sigmoid};
use crate::models::support::sparse::{self, SparseMatrix};

register!("irt" => Irt);

const ITEMS_FILE: &str = "items";
const GRID_POINTS: usize = 101;

/// The Rasch model: the logit of a right answer is the learner's ability minus a difficulty.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
struct Irt {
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

/// The distribution of one learner's ability on a grid, as abilities and their probabilities.
struct AbilityPosterior([(f64, f64); GRID_POINTS]);

impl AbilityPosterior {
    /// A normal prior, out to five standard deviations.
    fn prior(std_dev: f64) -> Self {
        let mut prior = Self(array::from_fn(|index| {
            let z = 10.0 * index as f64 / (GRID_POINTS - 1) as f64 - 5.0;
            (z * std_dev, (-z * z / 2.0).exp())
        }));
        prior.normalise();
        prior
    }

    fn normalise(&mut self) {
        let total: f64 = self.0.iter().map(|(_, weight)| weight).sum();
        // The floor lets later answers restore an ability that a long history has ruled out.
        self.0.iter_mut().for_each(|(_, weight)| *weight = (*weight / total).max(1e-200));
    }

    fn p_correct(&self, easiness: f64) -> f64 {
        self.0.iter().map(|(ability, weight)| weight * sigmoid(ability + easiness)).sum()
    }

    fn observe(&mut self, easiness: f64, correct: bool) {
        for (ability, weight) in &mut self.0 {
            let p = sigmoid(*ability + easiness);
            *weight *= if correct { p } else { 1.0 - p };
        }
        self.normalise();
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

        Column::save(&weights[first_item..first_learner], &fit.folder.join(ITEMS_FILE))?;
        let concepts = weights[1..first_item].iter().map(|concept| weights[0] + concept);
        ConceptParameters::save(concepts, weights[0], fit.folder)
    }

    fn load(&self, saved: &Saved) -> Result<Box<dyn Predictor + '_>> {
        let concepts = ConceptParameters::<f64>::open(saved.folder)?;
        let items = Column::<f64>::open(&saved.folder.join(ITEMS_FILE))?;
        Ok(predictor(move |ModelInput { split, .. }| {
            let mut p_correct = Vec::with_capacity(split.rows());
            for history in split.histories() {
                let mut ability = AbilityPosterior::prior(self.ability_std.0);
                for (question, answer) in history.steps() {
                    let item = question.item.and_then(|item| items.get(item.0 as usize));
                    let easiness = question.mean_over_members(|member| *concepts.get(member))
                        + item.unwrap_or(&0.0);
                    p_correct.push(ability.p_correct(easiness) as f32);
                    if let Some(answer) = answer {
                        ability.observe(easiness, answer.correct);
                    }
                }
            }
            Ok(Prediction::binary(p_correct))
        }))
    }

    fn parameters(&self, saved: &Saved) -> Result<Parameters> {
        difficulties(saved, Column::<f64>::open(&saved.folder.join(ITEMS_FILE))?.iter().copied())
    }
}
