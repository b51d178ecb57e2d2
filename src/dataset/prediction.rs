//! A model's predictions for each row of a split.

use std::path::Path;

use anyhow::{Result, ensure};

use super::column::Column;
use super::split::Split;
use crate::json;
use cb_runtime::Question;

/// Holds the [`Split::questions_hash`] of the rows that a stored prediction was made for.
const ROWS_FILE: &str = "rows.json";

#[derive(Debug, Default)]
pub struct Prediction {
    /// The probability of a right answer.
    pub p_correct: Column<f32>,
    /// The probability of each option: `width` values per row, 0 for padding. May be empty.
    pub p_options: Column<f32>,
    /// For an image classifier, the number of concepts ranked above the true one;
    /// [`super::ABSENT`] for a row without an image. Empty for any other model.
    pub concept_rank: Column<u32>,
}

impl Prediction {
    pub fn binary(p_correct: Vec<f32>) -> Self {
        Self { p_correct: p_correct.into(), ..Self::default() }
    }

    pub fn choice(split: &Split, p_options: Vec<f32>) -> Self {
        let rows = p_options.chunks(split.layout.width).zip(split.columns.key.iter());
        let p_correct: Vec<f32> = rows.map(|(options, &key)| options[usize::from(key)]).collect();
        Self { p_correct: p_correct.into(), p_options: p_options.into(), ..Self::default() }
    }

    /// A multiple-choice prediction that normalises the weights which `weigh` gives the options.
    pub fn from_weights(split: &Split, mut weigh: impl FnMut(&Question, &mut [f32])) -> Self {
        let mut p_options = vec![0.0; split.rows() * split.layout.width];
        for (row, padded) in p_options.chunks_mut(split.layout.width).enumerate() {
            let question = split.question(row);
            let weights = &mut padded[..question.options.len()];
            weigh(&question, weights);
            let total: f32 = weights.iter().sum();
            weights.iter_mut().for_each(|weight| *weight /= total);
        }
        Self::choice(split, p_options)
    }

    /// One row's probabilities for the options shown, if the model gives any.
    pub fn options(&self, split: &Split, row: usize) -> Option<&[f32]> {
        let start = row * split.layout.width;
        (!self.p_options.is_empty()).then(|| &self.p_options[start..][..split.options(row).len()])
    }

    /// The probability of what the learner did: of their pick, if the model predicts picks.
    pub fn likelihood(&self, split: &Split, row: usize) -> f32 {
        let answer = split.answer(row);
        match self.options(split, row).zip(answer.pick) {
            Some((options, pick)) => options[pick],
            None if answer.correct => self.p_correct[row],
            None => 1.0 - self.p_correct[row],
        }
    }

    /// Fails unless every row of `split` has probabilities, all from 0 to 1.
    pub fn validate(&self, split: &Split) -> Result<()> {
        let rows = split.rows();
        ensure!(
            self.p_correct.len() == rows
                && [0, rows].contains(&self.concept_rank.len())
                && [0, rows * split.layout.width].contains(&self.p_options.len()),
            "the model did not predict each of the {rows} rows once"
        );
        for (values, width) in [(&self.p_correct, 1), (&self.p_options, split.layout.width)] {
            if let Some(index) = values.iter().position(|p| !(0.0..=1.0).contains(p)) {
                let row = index / width;
                anyhow::bail!(
                    "the model gave the probability {} for learner {}, position {}",
                    values[index],
                    split.learners.get(split.learner_of(row)),
                    split.columns.position[row],
                );
            }
        }
        Ok(())
    }

    /// Fails unless the prediction in `folder` was made for the rows of `split`.
    pub fn open(folder: &Path, split: &Split) -> Result<Self> {
        ensure!(
            json::read::<blake3::Hash>(&folder.join(ROWS_FILE))? == split.questions_hash(),
            "the prediction in {} was made for other rows than those to be scored",
            folder.display()
        );
        Ok(Self {
            p_correct: Column::open_or_empty(&folder.join("p_correct"))?,
            p_options: Column::open_or_empty(&folder.join("p_options"))?,
            concept_rank: Column::open_or_empty(&folder.join("concept_rank"))?,
        })
    }

    /// `split` has the predicted rows as they are stored, not aligned to a model.
    pub fn save(&self, split: &Split, folder: &Path) -> Result<()> {
        json::write(&folder.join(ROWS_FILE), &split.questions_hash())?;
        self.p_correct.save_unless_empty(&folder.join("p_correct"))?;
        self.p_options.save_unless_empty(&folder.join("p_options"))?;
        self.concept_rank.save_unless_empty(&folder.join("concept_rank"))
    }
}
