//! Learns from the training items and concepts what a vector says about difficulty.

use std::cmp::Reverse;
use std::iter::zip;
use std::path::{Path, PathBuf};

use anyhow::Result;
use cb_runtime::features::{OutcomeCounts, SMOOTHING, logit, predict_easiness};
use ndarray::{Array1, Array2};

use super::ridge::Ridge;
use crate::dataset::{Column, Entity, Split, Vectors};
use crate::error::{bad_input, require};

/// More examples would cost time, and hardly change the weights.
const MAX_EXAMPLES: usize = 20_000;
/// The variance of a logit that no vector explains, however many answers it rests on.
const UNEXPLAINED: f32 = 0.3;

pub struct EasinessModel {
    /// A weight for each of a vector's values, and then the intercept.
    pub coefficients: Vec<f32>,
    /// By id. That of a training item or concept comes from the others' answers, as a new one's does.
    pub easiness: Vec<f32>,
}

impl EasinessModel {
    pub fn fit(train: &Split, entity: Entity, vectors: &Vectors) -> Self {
        let mut examples = examples(train, entity);
        examples.retain(|example| vectors.has(example.id) && example.answers.seen > 0);
        examples.sort_by_key(|example| Reverse(example.answers.seen));
        examples.truncate(MAX_EXAMPLES);

        let mut values = Vec::new();
        examples.iter().for_each(|example| vectors.append(example.id, &mut values));
        let inputs = Array2::from_shape_vec((examples.len(), vectors.shape.width), values);
        let (targets, precisions): (Vec<_>, Vec<_>) = examples.iter().map(Example::target).unzip();
        let Ridge { coefficients, out_of_fold } = Ridge::fit(
            inputs.expect("each has a vector"),
            targets.into(),
            &Array1::from(precisions),
        );
        let mut model = Self { coefficients, easiness: Vec::new() };
        model.predict_new(vectors);
        zip(examples, out_of_fold).for_each(|(it, value)| model.easiness[it.id as usize] = value);
        model
    }

    fn predict_new(&mut self, vectors: &Vectors) {
        let predict = |vector: Vec<f32>| predict_easiness(&self.coefficients, &vector);
        let new = self.easiness.len() as u32..vectors.ids();
        self.easiness.extend(new.map(|id| vectors.get(id).map_or(0.0, predict)));
    }

    /// Adds the ids that training did not have.
    pub fn extend(&mut self, entity: Entity, vectors: Option<&Vectors>) -> Result<()> {
        let (plural, width) = (entity.plural(), self.coefficients.len() - 1);
        let vectors = vectors.ok_or_else(|| {
            bad_input!(
                "the model reads the `text` or `vectors` of `data.{plural}`, and this data has none"
            )
        })?;
        require!(
            vectors.shape.width == width,
            "the model reads vectors of {width} values for the {plural}, and these have {}",
            vectors.shape.width
        );
        self.predict_new(vectors);
        Ok(())
    }

    fn files(entity: Entity, folder: &Path) -> [PathBuf; 2] {
        ["coefficients", "easiness"].map(|name| folder.join(format!("{}_{name}", entity.name())))
    }

    pub fn save(&self, entity: Entity, folder: &Path) -> Result<()> {
        let [coefficients, easiness] = Self::files(entity, folder);
        Column::save(&self.coefficients, &coefficients)?;
        Column::save(&self.easiness, &easiness)
    }

    pub fn open(entity: Entity, folder: &Path) -> Result<Option<Self>> {
        let [coefficients, easiness] = Self::files(entity, folder);
        let read = |file| Column::<f32>::open(file).map(|column| column.to_vec());
        let open = || Ok(Self { coefficients: read(&coefficients)?, easiness: read(&easiness)? });
        coefficients.exists().then(open).transpose()
    }
}

struct Example {
    id: u32,
    answers: OutcomeCounts,
    /// The accuracy to expect without the vector, and without these answers.
    baseline: f32,
}

impl Example {
    /// Its easiness by its answers, and the inverse of that estimate's variance.
    fn target(&self) -> (f32, f32) {
        let accuracy = self.answers.smoothed_rate(self.baseline, 1.0);
        let information = self.answers.seen as f32 * self.baseline * (1.0 - self.baseline);
        (logit(accuracy) - logit(self.baseline), (UNEXPLAINED + information.recip()).recip())
    }
}

fn examples(train: &Split, entity: Entity) -> Vec<Example> {
    let mut all = OutcomeCounts::default();
    let mut concepts = vec![all; train.known.concepts];
    // With a row that asks it.
    let mut items = vec![(all, 0); train.known.items];
    for row in 0..train.rows() {
        let correct = train.answer(row).correct;
        all.observe(correct);
        train.members(row).iter().for_each(|member| concepts[member.0 as usize].observe(correct));
        if let Some((answers, example)) = items.get_mut(train.item_id(row) as usize) {
            answers.observe(correct);
            *example = row;
        }
    }
    let accuracy = all.smoothed_rate(0.5, 2.0);
    let of_item = |(id, (answers, row)): (u32, (OutcomeCounts, usize))| {
        let baseline = train.question(row).mean_over_members(|member| {
            let counts = concepts[member.0 as usize];
            // An item that is asked under several concepts may have more answers than one of them.
            let has_all = counts.hits >= answers.hits && counts.misses() >= answers.misses();
            (if has_all { counts - answers } else { counts })
                .smoothed_rate(accuracy, SMOOTHING)
                .into()
        });
        Example { id, answers, baseline: baseline as f32 }
    };
    match entity {
        Entity::Item => zip(0.., items).map(of_item).collect(),
        Entity::Concept => zip(0.., &concepts)
            .map(|(id, &answers)| Example { id, answers, baseline: accuracy })
            .collect(),
    }
}
