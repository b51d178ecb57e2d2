//! Our own model: "right or wrong" and "which wrong option", each from all that is known.
//!
//! Counts say what happened, and need no training to be right for a rare species. An LSTM over the
//! same counts and the answers adds what they miss. Each wrong option is scored from its own
//! evidence, and how tempting they are together also bears on being right.

use std::path::Path;

use anyhow::Result;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tch::{Tensor, nn};

use crate::config::{Count, Fraction, NonNegative, Positive};
use crate::dataset::{Prediction, Sizes};
use crate::features::{ConceptMetadata, OptionFeatureGroup};
use crate::features::{EncodingMode, Feature, FeatureGroup, TargetStats};
use crate::models::api::{Fit, FitMethod, Model, ModelInput, Needs, Saved, TRAINING_DIR};
use crate::models::registry::register;
use crate::models::support::tabular::Inputs;
use crate::models::support::tracer_inputs::{self, Batch, Feed, Options};
use crate::nn::layers::{self, Embedding, Lstm, Readout, dot, dropout, linear, shift_right};
use crate::nn::{Phase, Train, batching, load_weights};

register!("tracer" => Tracer);

/// A logit that a softmax ignores. Unlike infinity it can be multiplied by zero.
const NEVER: f64 = -1e4;

/// Scores each option from the learner's record, the population's, the history and the photo.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
struct Tracer {
    /// The size of the embeddings and of the state.
    width: Count,
    /// The share of hidden units dropped in training.
    dropout: Fraction,
    /// The most answers that the LSTM reads at once. Counts cover the whole history.
    history: Count,
    /// What to leave out: `record`, `confusions`, `population`, `taxonomy`, `memory` or `photo`.
    without: Vec<Part>,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Part {
    /// The learner's counts, trends and pauses.
    Record,
    /// The learner's own wrong picks.
    Confusions,
    /// The training learners' statistics.
    Population,
    /// Genus and family.
    Taxonomy,
    /// The LSTM.
    Memory,
    /// The photo's features, and which options it resembles.
    Photo,
}

impl Default for Tracer {
    fn default() -> Self {
        Self { width: Count(64), dropout: Fraction(0.1), history: Count(200), without: Vec::new() }
    }
}

impl Tracer {
    fn has(&self, part: Part) -> bool {
        !self.without.contains(&part)
    }

    fn reads(&self, Feature { name, group }: &Feature) -> bool {
        let parts = match group {
            FeatureGroup::Question => &[][..],
            FeatureGroup::User if name.contains("confusion") => &[Part::Confusions],
            FeatureGroup::User => &[Part::Record],
            FeatureGroup::Species => &[Part::Population],
            FeatureGroup::Both => &[Part::Record, Part::Population],
        };
        let is_taxonomic = name.contains("genus") || name.contains("family");
        parts.iter().all(|&part| self.has(part)) && (self.has(Part::Taxonomy) || !is_taxonomic)
    }

    fn feed<'a>(
        &self,
        inputs: &'a Inputs,
        data: &'a ModelInput,
        view: (&TargetStats, EncodingMode),
        guide: &'a ConceptMetadata,
        scratch: &Path,
    ) -> Result<Feed<'a>> {
        let is_read = |evidence| match evidence {
            OptionFeatureGroup::Question => true,
            OptionFeatureGroup::TargetStats => self.has(Part::Population),
            OptionFeatureGroup::History => self.has(Part::Record),
            OptionFeatureGroup::Confusions => self.has(Part::Confusions),
            OptionFeatureGroup::Taxonomy => self.has(Part::Taxonomy),
            OptionFeatureGroup::Photo => self.has(Part::Photo),
        };
        Feed::new(inputs.of(data)?, view, guide, is_read, scratch)
    }
}

struct Network {
    features: nn::Linear,
    taxa: Embedding,
    memory: Option<Lstm>,
    hidden: nn::Linear,
    right: Readout,
    /// The features' own say, which a small data set can learn before anything else.
    direct: nn::Linear,
    lure: Lure,
    dropout: f64,
}

/// Scores how tempting each option is.
struct Lure {
    evidence: nn::Linear,
    context: nn::Linear,
    output: nn::Linear,
    direct: nn::Linear,
    options: Readout,
    /// How the wrong options' evidence bears on being right.
    pooled: nn::Linear,
}

/// [batch, time]: the logit of a right answer. [batch, time, option]: the log-probability of each
/// option, given a wrong answer.
struct Verdict {
    right: Tensor,
    wrong: Option<Tensor>,
}

impl Network {
    fn new(
        config: &Tracer,
        path: &nn::Path,
        inputs: &Inputs,
        guide: &ConceptMetadata,
        known: Sizes,
    ) -> Self {
        let (width, half) = (config.width.size(), (config.width.size() + 1) / 2);
        let (features, evidence) = (inputs.width() as i64, guide.feature_groups().len() as i64);
        Self {
            features: linear(path / "features", features, width),
            taxa: Embedding::new(path / "taxa", tracer_inputs::taxa(guide), width, 0.1),
            memory: config.has(Part::Memory).then(|| Lstm::new(path / "memory", 2 * width, width)),
            hidden: linear(path / "hidden", 3 * width, width),
            right: Readout::new(path / "right", known.concepts, width),
            direct: linear(path / "direct", features, 1),
            lure: Lure {
                evidence: linear(path / "evidence", evidence, half),
                context: linear(path / "context", width, half),
                output: linear(path / "output", half, 1),
                direct: linear(path / "direct_evidence", evidence, 1),
                options: Readout::new(path / "options", known.options, half),
                pooled: linear(path / "pooled", half + 1, 1),
            },
            dropout: config.dropout.0,
        }
    }

    fn verdict(&self, batch: &Batch, phase: Phase) -> Verdict {
        let taxon = self.taxa.get(&batch.taxa).sum_dim_intlist(2, false, None);
        let question = (batch.features.apply(&self.features) + &taxon).gelu("none");
        let past = self.memory.as_ref().map_or_else(
            || question.zeros_like(),
            |lstm| {
                let (seen, correct) = (&question + &taxon, batch.correct.unsqueeze(-1));
                let answered = Tensor::cat(&[&seen * &correct, seen * (1.0 - correct)], -1);
                shift_right(&lstm.forward(&answered))
            },
        );
        let known = Tensor::cat(&[&past * &question, past, question], -1);
        let hidden = dropout(&known, self.dropout, phase).apply(&self.hidden).gelu("none");
        let concept = batch.taxa.select(2, 0);
        let right = self.right.forward(&hidden, &concept)
            + batch.features.apply(&self.direct).squeeze_dim(-1);
        match &batch.options {
            Some(options) => self.lure.verdict(right, &hidden, options),
            None => Verdict { right, wrong: None },
        }
    }
}

impl Lure {
    fn verdict(&self, right: Tensor, hidden: &Tensor, options: &Options) -> Verdict {
        let context = hidden.apply(&self.context).unsqueeze(2);
        let each = (options.features.apply(&self.evidence) + &context).relu();
        let scores = (each.apply(&self.output) + options.features.apply(&self.direct))
            .squeeze_dim(-1)
            + self.options.forward(&context, &options.ids);
        let scores = scores.masked_fill(&options.is_no_distractor, NEVER);
        let (total, wrong) = (scores.logsumexp(-1, true), scores.log_softmax(-1, None));
        // The evidence on the options that are likeliest to be picked instead.
        let likely = dot(&each.transpose(2, 3), &wrong.exp().unsqueeze(2));
        let pooled = Tensor::cat(&[likely, total], -1).apply(&self.pooled).squeeze_dim(-1);
        Verdict { right: right + pooled, wrong: Some(wrong) }
    }
}

impl Verdict {
    /// The cross-entropy of the answers, summed over the scored steps.
    fn loss(&self, batch: &Batch) -> Tensor {
        let mut losses = layers::binary_losses(&self.right, &batch.correct);
        if let Some((wrong, options)) = self.wrong.as_ref().zip(batch.options.as_ref()) {
            losses +=
                wrong.gather(-1, &options.pick, false).squeeze_dim(-1) * (&batch.correct - 1.0);
        }
        (losses * &batch.scored).sum(None)
    }

    /// [batch, time, option], or [batch, time] for binary data.
    fn probabilities(&self, batch: &Batch) -> Tensor {
        let Some((wrong, options)) = self.wrong.as_ref().zip(batch.options.as_ref()) else {
            return self.right.sigmoid();
        };
        let right = self.right.unsqueeze(-1);
        (wrong.exp() * (-&right).sigmoid()).scatter(-1, &options.key, &right.sigmoid())
    }
}

impl Model for Tracer {
    fn needs(&self) -> Needs {
        let images = self.has(Part::Photo);
        Needs { features: true, images, images_optional: true, ..FitMethod::Network.into() }
    }

    fn training(&self) -> Train {
        Train {
            batch_size: Count(16),
            lr: Positive(3e-3),
            weight_decay: NonNegative(0.1),
            ..Train::default()
        }
    }

    fn check(&self) -> Result<(), (&'static str, String)> {
        if self.history.0 < 2 {
            return Err(("history", "expected 2 or more".into()));
        }
        let has_counts = self.has(Part::Record) || self.has(Part::Population);
        has_counts.then_some(()).ok_or(("without", "keep `record` or `population`".into()))
    }

    fn fit(&self, fit: &Fit) -> Result<()> {
        let (folder, split) = (fit.folder(), &fit.train().split);
        let inputs = Inputs::standardised_where(&|feature| self.reads(feature), fit)?;
        let is_named = |tag: u32| {
            self.has(Part::Taxonomy) && !fit.vocabulary().tags.get(tag as usize).ends_with('=')
        };
        let guide = ConceptMetadata::fit(split, fit.train().images.as_ref(), is_named);
        guide.save(folder)?;
        let population = TargetStats::open(&folder.join(TRAINING_DIR))?;
        let train =
            self.feed(&inputs, fit.train(), (&population, EncodingMode::Training), &guide, folder)?;
        let val =
            self.feed(&inputs, fit.val(), (&population, EncodingMode::HeldOut), &guide, folder)?;

        let vars = fit.trainer.variables();
        let network = Network::new(self, &vars.root(), &inputs, &guide, split.known);
        fit.trainer.train(
            &vars,
            |phase, rng| {
                batching::histories(
                    &fit.data(phase).split,
                    self.history.0,
                    fit.trainer.settings,
                    rng,
                )
            },
            |phase, windows| {
                let feed = if phase.is_training() { &train } else { &val };
                let batch = feed.batch(windows, vars.device());
                network.verdict(&batch, phase).loss(&batch)
            },
        )
    }

    fn predict(&self, saved: &Saved, data: &ModelInput) -> Result<Prediction> {
        let (inputs, split) = (Inputs::load(saved.folder)?, &data.split);
        inputs.require_same_task(data)?;
        let guide = ConceptMetadata::open(saved.folder)?;
        let population = TargetStats::open(&saved.folder.join(TRAINING_DIR))?;
        let feed =
            self.feed(&inputs, data, (&population, EncodingMode::HeldOut), &guide, saved.scratch)?;
        let build = |path: &nn::Path| Network::new(self, path, &inputs, &guide, split.known);
        let (network, device) = load_weights(saved.folder, saved.runtime, build)?;

        let width = split.layout.width.max(1);
        let mut values = vec![0.5; split.rows() * width];
        for windows in batching::for_prediction(split, self.history.0, 2048) {
            let batch = feed.batch(&windows, device);
            let all =
                layers::to_vec(&network.verdict(&batch, Phase::Evaluation).probabilities(&batch));
            for (window, line) in windows.iter().zip(all.chunks(all.len() / windows.len())) {
                for row in window.scored(split) {
                    let own = &line[(row - window.rows.start) * width..][..width];
                    values[row * width..][..width].copy_from_slice(own);
                }
            }
        }
        Ok(if split.has_options() {
            Prediction::choice(split, values)
        } else {
            Prediction::binary(values)
        })
    }
}
