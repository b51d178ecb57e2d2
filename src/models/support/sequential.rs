//! What the knowledge-tracing networks share: windows of history in, a logit a step out.

use anyhow::Result;
use tch::{Device, Kind, Tensor, nn};

use crate::dataset::{Column, Prediction, Sizes, Split};
use crate::models::api::{Fit, FitMethod, Model, ModelInput, Needs, Saved};
use crate::nn::batching::{self, Window};
use crate::nn::layers::{self, Embedding, IndexedSequence};
use crate::nn::{Phase, Train, load_weights};

const REPEATED_ITEMS: &str = "repeated_items";
const PREDICTION_BATCH_ROWS: usize = 2048;

/// The settings of a sequence network. That makes it a [`Model`].
pub trait Sequential {
    /// The most rows that the network reads at once.
    fn history(&self) -> usize;

    /// `sizes.items` counts only the items that repeat in training.
    fn network(&self, path: &nn::Path, sizes: Sizes) -> Box<dyn Network>;

    fn training(&self) -> Train {
        Train::default()
    }

    fn check(&self) -> Result<(), (&'static str, String)> {
        Ok(())
    }
}

pub trait Network {
    /// [batch, time]: the logit of each step's answer, from its question and the steps before it.
    fn logits(&self, steps: &SequenceBatch, phase: Phase) -> Tensor;

    /// What training minimises, summed over the scored steps.
    fn objective(&self, steps: &SequenceBatch) -> Tensor {
        steps.loss(&self.logits(steps, Phase::Training))
    }
}

/// A batch of windows, padded at the end. Every tensor is [batch, time].
pub struct SequenceBatch {
    /// Rows of an [`Embedding`] of concepts.
    pub concept: Tensor,
    /// Rows of an [`Embedding`] of the items that repeat.
    pub item: Tensor,
    /// 1 or 0.
    pub correct: Tensor,
    /// 1.0 at the steps that this window is to predict.
    pub scored: Tensor,
}

impl SequenceBatch {
    fn new(split: &Split, items: &[u32], windows: &[Window], device: Device) -> Self {
        let time = windows.iter().map(|window| window.rows.len()).max().unwrap_or(0);
        let tensor = |value: &dyn Fn(&Window, usize) -> i64| {
            let mut values = vec![0; windows.len() * time];
            for (window, line) in windows.iter().zip(values.chunks_mut(time)) {
                window.rows.clone().zip(line).for_each(|(row, cell)| *cell = value(window, row));
            }
            Tensor::from_slice(&values).view([-1, time as i64]).to(device)
        };
        let columns = &split.columns;
        let item = |row| items.binary_search(columns.item.get(row)?).ok();
        Self {
            concept: tensor(&|_, row| Embedding::row(columns.concept[row], split.known.concepts)),
            item: tensor(&|_, row| item(row).map_or(0, |index| index as i64 + 1)),
            correct: tensor(&|_, row| columns.correct[row].into()),
            scored: tensor(&|window, row| {
                (row >= window.first_scored && split.is_target(row)).into()
            })
            .to_kind(Kind::Float),
        }
    }

    pub fn time(&self) -> i64 {
        self.concept.size()[1]
    }

    /// The cross-entropy of `logits`, summed over the scored steps.
    pub fn loss(&self, logits: &Tensor) -> Tensor {
        (layers::binary_losses(logits, &self.correct) * &self.scored).sum(None)
    }
}

/// An embedding of a concept with its answer: a vector for the pair, plus one for the answer
/// alone, which is all that an unseen concept has.
pub struct Interactions {
    pairs: Embedding,
    answers: Embedding,
}

impl Interactions {
    pub fn new(path: nn::Path, concepts: usize, width: i64, spread: f64) -> Self {
        Self {
            pairs: Embedding::new(&path / "pairs", 2 * concepts, width, spread),
            answers: Embedding::new(&path / "answers", 2, width, spread),
        }
    }

    pub fn of(&self, steps: &SequenceBatch) -> IndexedSequence {
        IndexedSequence::distinct(&(&steps.concept * 2_i64 + &steps.correct)).map(|both| {
            let correct = both.remainder(2);
            self.pairs.get(&(both - &correct * 2_i64).clamp_min(0))
                + self.answers.get(&(correct + 1))
        })
    }
}

/// Rasch embeddings: an item is its concept, moved by its difficulty in the concept's direction.
pub struct Rasch {
    difficulties: Embedding,
    directions: Embedding,
}

impl Rasch {
    /// `None` unless some items repeat.
    pub fn new(path: nn::Path, sizes: Sizes, width: i64) -> Option<Self> {
        (sizes.items > 0).then(|| Self {
            difficulties: Embedding::new(&path / "difficulties", sizes.items, 1, 0.0),
            directions: Embedding::new(&path / "directions", sizes.concepts, width, 1.0),
        })
    }

    /// [batch, time, 1]
    pub fn difficulty(&self, steps: &SequenceBatch) -> Tensor {
        self.difficulties.get(&steps.item)
    }

    /// [batch, time, width]
    pub fn shift(&self, steps: &SequenceBatch) -> Tensor {
        self.difficulty(steps) * self.directions.get(&steps.concept)
    }
}

/// The ids of the items that have more than one training row, in order.
fn repeated_items(train: &Split) -> Vec<u32> {
    let mut counts = vec![0_u8; train.known.items];
    for item in train.targets().filter_map(|row| train.question(row).item) {
        counts[item.0 as usize] = counts[item.0 as usize].saturating_add(1);
    }
    (0..).zip(counts).filter(|&(_, count)| count > 1).map(|(item, _)| item).collect()
}

impl<S: Sequential> Model for S {
    fn needs(&self) -> Needs {
        FitMethod::Network.into()
    }

    fn training(&self) -> Train {
        Sequential::training(self)
    }

    fn check(&self) -> Result<(), (&'static str, String)> {
        if self.history() < 2 {
            return Err(("history", "expected 2 or more".into()));
        }
        Sequential::check(self)
    }

    fn fit(&self, fit: &Fit) -> Result<()> {
        let items = repeated_items(&fit.train().split);
        Column::save(&items, &fit.folder().join(REPEATED_ITEMS))?;
        let vars = fit.trainer.variables();
        let network =
            self.network(&vars.root(), Sizes { items: items.len(), ..fit.train().split.known });
        fit.trainer.train(
            &vars,
            |phase, rng| {
                batching::histories(
                    &fit.data(phase).split,
                    self.history(),
                    fit.trainer.settings,
                    rng,
                )
            },
            |phase, windows| {
                let steps =
                    SequenceBatch::new(&fit.data(phase).split, &items, windows, vars.device());
                match phase {
                    Phase::Training => network.objective(&steps),
                    Phase::Evaluation => steps.loss(&network.logits(&steps, phase)),
                }
            },
        )
    }

    fn predict(&self, saved: &Saved, ModelInput { split, .. }: &ModelInput) -> Result<Prediction> {
        let items = Column::<u32>::open(&saved.folder.join(REPEATED_ITEMS))?;
        let build =
            |path: &nn::Path| self.network(path, Sizes { items: items.len(), ..split.known });
        let (network, device) = load_weights(saved.folder, saved.runtime, build)?;
        let mut p_correct = vec![0.5; split.rows()];
        for windows in batching::for_prediction(split, self.history(), PREDICTION_BATCH_ROWS) {
            let steps = SequenceBatch::new(split, &items, &windows, device);
            let values = layers::to_vec(&network.logits(&steps, Phase::Evaluation).sigmoid());
            for (window, line) in windows.iter().zip(values.chunks(values.len() / windows.len())) {
                window.scored(split).for_each(|row| p_correct[row] = line[row - window.rows.start]);
            }
        }
        Ok(Prediction::binary(p_correct))
    }
}
