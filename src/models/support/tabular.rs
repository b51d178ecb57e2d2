//! The rows of numbers that the feature-based models read.

use std::path::Path;

use anyhow::Result;
use schemars::JsonSchema;
use serde::de::Error;
use serde::{Deserialize, Deserializer, Serialize};
use tch::Tensor;

use crate::config::OneOrMany;
use crate::error::{bad_input, require};
use crate::features::{Feature, FeatureGroup};
use crate::models::api::{Fit, FitMethod, ModelInput, Needs};
use crate::{json, rng};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Source {
    /// U: the learner's own history.
    User,
    /// S: the training learners' statistics.
    Species,
    /// Img: the photo's features.
    Image,
}

/// Which features a model reads.
#[derive(Serialize, JsonSchema)]
pub struct Context(OneOrMany<Source>);

impl Default for Context {
    fn default() -> Self {
        Self(OneOrMany(vec![Source::User, Source::Species]))
    }
}

impl<'de> Deserialize<'de> for Context {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let OneOrMany(mut sources) = OneOrMany::deserialize(deserializer)?;
        if sources.is_empty() {
            return Err(D::Error::custom("expected one or more of `user`, `species`, `image`"));
        }
        sources.sort();
        sources.dedup();
        Ok(Self(OneOrMany(sources)))
    }
}

impl Context {
    fn has(&self, source: Source) -> bool {
        self.0.0.contains(&source)
    }

    fn includes(&self, group: FeatureGroup) -> bool {
        match group {
            FeatureGroup::Question => true,
            FeatureGroup::User => self.has(Source::User),
            FeatureGroup::Species => self.has(Source::Species),
            FeatureGroup::Both => self.has(Source::User) && self.has(Source::Species),
        }
    }

    pub fn needs(&self, method: FitMethod) -> Needs {
        Needs { features: true, images: self.has(Source::Image), ..method.into() }
    }
}

/// The inputs that a model was fitted on. A missing value is NaN.
#[derive(Serialize, Deserialize)]
pub struct Inputs {
    features: Vec<Feature>,
    photo_width: Option<usize>,
    /// Each input's mean and deviation, if the model wants them standardised.
    scales: Option<Vec<(f32, f32)>>,
}

impl Inputs {
    const FILE: &str = "inputs.json";

    /// Chooses the context's features, as they are, and saves the choice.
    pub fn raw(context: &Context, fit: &Fit) -> Result<Self> {
        Self::choose(&|feature| context.includes(feature.group), fit)
    }

    fn choose(is_wanted: &dyn Fn(&Feature) -> bool, fit: &Fit) -> Result<Self> {
        let ModelInput { features, images, .. } = fit.train();
        let all = features.iter().flat_map(|matrix| &matrix.features);
        let inputs = Self {
            features: all.filter(|feature| is_wanted(feature)).cloned().collect(),
            photo_width: images.as_ref().map(|images| images.shape.width),
            scales: None,
        };
        json::write(&fit.folder().join(Self::FILE), &inputs)?;
        Ok(inputs)
    }

    /// The same, scaled to mean 0 and deviation 1, with the mean in place of a missing value.
    pub fn standardised(context: &Context, fit: &Fit) -> Result<Self> {
        Self::standardised_where(&|feature| context.includes(feature.group), fit)
    }

    pub fn standardised_where(is_wanted: &dyn Fn(&Feature) -> bool, fit: &Fit) -> Result<Self> {
        const SAMPLE: usize = 50_000;
        let mut inputs = Self::choose(is_wanted, fit)?;
        let rows = rng::sample(
            fit.train().split.targets().collect(),
            SAMPLE,
            &mut rng::stream("scale", 0),
        );
        let values = inputs.of(fit.train())?.gather(&rows);
        let scale = |input: usize| {
            let column = values.iter().skip(input).step_by(inputs.width());
            let present: Vec<f64> = column.filter(|x| !x.is_nan()).map(|&x| x.into()).collect();
            let count = present.len().max(1) as f64;
            let mean = present.iter().sum::<f64>() / count;
            let deviation =
                (present.iter().map(|x| (x - mean).powi(2)).sum::<f64>() / count).sqrt();
            (mean as f32, if deviation > 1e-6 { deviation as f32 } else { 1.0 })
        };
        inputs.scales = Some((0..inputs.width()).map(scale).collect());
        json::write(&fit.folder().join(Self::FILE), &inputs)?;
        Ok(inputs)
    }

    pub fn load(folder: &Path) -> Result<Self> {
        json::read(&folder.join(Self::FILE))
    }

    pub fn width(&self) -> usize {
        // A photo's features are followed by whether it has any.
        self.features.len() + self.photo_width.map_or(0, |width| width + 1)
    }

    /// Fails unless `data` has options if and only if the training data had.
    pub fn require_same_task(&self, data: &ModelInput) -> Result<()> {
        let picks = self.features.iter().any(|feature| feature.name == "options");
        let sort = if picks { "multiple-choice" } else { "binary" };
        require!(
            picks == data.split.has_options(),
            "the model was trained on {sort} data, unlike this"
        );
        Ok(())
    }

    /// Finds these inputs in `data`, which may come from another file than training did.
    pub fn of<'a>(&'a self, data: &'a ModelInput) -> Result<Table<'a>> {
        let available = data.features.as_ref().map_or(&[][..], |matrix| &matrix.features);
        let column = |wanted: &Feature| {
            available.iter().position(|feature| feature == wanted).ok_or_else(|| {
                bad_input!(
                    "the model reads the feature `{}`, for which this data has no column",
                    wanted.name
                )
            })
        };
        let (wanted, found) =
            (self.photo_width, data.images.as_ref().map(|images| images.shape.width));
        require!(
            wanted.is_none() || wanted == found,
            "the model reads {} features a photo, but this data has {}",
            wanted.unwrap_or(0),
            found.unwrap_or(0)
        );
        Ok(Table {
            inputs: self,
            data,
            columns: self.features.iter().map(column).collect::<Result<_>>()?,
        })
    }
}

/// A model's inputs in one split.
pub struct Table<'a> {
    inputs: &'a Inputs,
    pub data: &'a ModelInput,
    columns: Vec<usize>,
}

impl Table<'_> {
    pub fn width(&self) -> usize {
        self.inputs.width()
    }

    /// The inputs of the given rows, row after row.
    pub fn gather(&self, rows: &[usize]) -> Vec<f32> {
        let mut values = Vec::with_capacity(rows.len() * self.width());
        for &row in rows {
            if let Some(matrix) = &self.data.features {
                let features = matrix.row(row);
                values.extend(self.columns.iter().map(|&column| features[column]));
            }
            if let Some(images) = self.inputs.photo_width.and(self.data.images.as_ref()) {
                images.append(row, &mut values);
                values.push(images.has(row).into());
            }
        }
        if let Some(scales) = &self.inputs.scales {
            for row in values.chunks_mut(scales.len()) {
                for (value, (mean, deviation)) in row.iter_mut().zip(scales) {
                    *value = if value.is_nan() { 0.0 } else { (*value - mean) / deviation };
                }
            }
        }
        values
    }

    /// [rows, inputs]
    pub fn tensor(&self, rows: &[usize]) -> Tensor {
        Tensor::from_slice(&self.gather(rows)).view([rows.len() as i64, -1])
    }

    /// Whether each of the given rows was answered correctly, as 1 or 0.
    pub fn outcomes(&self, rows: &[usize]) -> Vec<f32> {
        rows.iter().map(|&row| self.data.split.answer(row).correct.into()).collect()
    }

    /// The split's own rows, or a sample of `train.max_rows` of them.
    pub fn sample(&self, fit: &Fit) -> Vec<usize> {
        let most = fit.trainer.settings.max_rows.as_usize();
        rng::sample(
            self.data.split.targets().collect(),
            most,
            &mut rng::stream("rows", fit.trainer.seed),
        )
    }

    /// Joins what `predict` gives for all the rows, taken a few thousand at a time.
    pub fn predict(&self, predict: impl Fn(&[usize]) -> Result<Vec<f32>>) -> Result<Vec<f32>> {
        let rows: Vec<usize> = (0..self.data.split.rows()).collect();
        Ok(rows.chunks(4096).map(predict).collect::<Result<Vec<_>>>()?.concat())
    }
}
