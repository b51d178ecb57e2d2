//! The input matrix of the feature-based models.

use std::path::Path;

use anyhow::Result;
use cb_runtime::scaling::{InputRanges, Scaling};
use serde::{Deserialize, Serialize};
use tch::Tensor;

use super::context::FeatureContext;
use crate::error::{bad_input, require};
use crate::features::Feature;
use crate::models::api::{Fit, ModelInput};
use crate::{json, rng};

/// The number of rows that are gathered at a time.
const CHUNK_ROWS: usize = 4096;

/// The inputs that a model was fitted on. A missing value is NaN.
#[derive(Serialize, Deserialize)]
pub struct FeatureSpec {
    pub features: Vec<Feature>,
    #[serde(rename = "photo_width")]
    pub image_width: Option<usize>,
    #[serde(flatten)]
    pub scaling: Scaling,
    /// The input that trees add their output to, if they do.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub offset: Option<usize>,
}

impl FeatureSpec {
    const FILE: &str = "inputs.json";

    /// Selects the context's features without scaling, and saves the spec in the model's folder.
    pub fn raw(context: &FeatureContext, fit: &Fit) -> Result<Self> {
        Self::raw_with(&|feature| context.includes(feature.kind.group), fit)
    }

    /// Like [`Self::raw`], for trees that learn a correction to the [`Self::prior_input`].
    pub fn raw_with_offset(context: &FeatureContext, fit: &Fit) -> Result<Self> {
        let mut spec = Self::raw(context, fit)?;
        spec.offset = spec.prior_input();
        json::write(&fit.folder.join(Self::FILE), &spec)?;
        Ok(spec)
    }

    pub fn raw_with(is_wanted: &dyn Fn(&Feature) -> bool, fit: &Fit) -> Result<Self> {
        let ModelInput { features, images, .. } = fit.train();
        let all = features.iter().flat_map(|matrix| &matrix.features);
        let spec = Self {
            features: all.filter(|feature| is_wanted(feature)).cloned().collect(),
            image_width: images.as_ref().map(|images| images.shape.width),
            scaling: Scaling::default(),
            offset: None,
        };
        json::write(&fit.folder.join(Self::FILE), &spec)?;
        Ok(spec)
    }

    /// Like [`Self::raw`], but with zero mean, unit variance, mean imputation, and clipping.
    pub fn standardised(context: &FeatureContext, fit: &Fit) -> Result<Self> {
        Self::standardised_with(&|feature| context.includes(feature.kind.group), fit)
    }

    pub fn standardised_with(is_wanted: &dyn Fn(&Feature) -> bool, fit: &Fit) -> Result<Self> {
        const SAMPLE_ROWS: usize = 50_000;
        let mut spec = Self::raw_with(is_wanted, fit)?;
        let rows = rng::sample(
            fit.train().split.targets().collect(),
            SAMPLE_ROWS,
            &mut rng::stream("scale", 0),
        );
        let values = spec.table(fit.train())?.gather(&rows);
        let scale = |input: usize| {
            let column = values.iter().skip(input).step_by(spec.width());
            let present: Vec<f64> = column.filter(|x| !x.is_nan()).map(|&x| x.into()).collect();
            let count = present.len().max(1) as f64;
            let mean = present.iter().sum::<f64>() / count;
            let std = (present.iter().map(|x| (x - mean).powi(2)).sum::<f64>() / count).sqrt();
            (mean as f32, if std > 1e-6 { std as f32 } else { 1.0 })
        };
        spec.scaling.scales = Some((0..spec.width()).map(scale).collect());
        spec.scaling.ranges = Some(spec.table(fit.train())?.ranges());
        json::write(&fit.folder.join(Self::FILE), &spec)?;
        Ok(spec)
    }

    /// The same features, without the image's.
    pub fn without_images(&self) -> Self {
        let scaling = self.scaling.clone().truncated(self.features.len());
        Self { features: self.features.clone(), image_width: None, scaling, offset: None }
    }

    /// Those, unscaled.
    pub fn raw_without_images(&self) -> Self {
        Self { scaling: Scaling::default(), ..self.without_images() }
    }

    pub fn load(folder: &Path) -> Result<Self> {
        json::read(&folder.join(Self::FILE))
    }

    pub fn width(&self) -> usize {
        // The image features are followed by a flag for whether the row has an image.
        self.features.len() + self.image_width.map_or(0, |width| width + 1)
    }

    /// The input that is by itself the best logit of a correct answer, and needs no training.
    ///
    /// A few learners cannot teach what a learner's record means: among them, a good run is mostly
    /// followed by a return to that learner's own mean. A model that starts here has no need to.
    pub fn prior_input(&self) -> Option<usize> {
        let position = |name| self.features.iter().position(|feature| feature.name == name);
        ["rasch_prediction", "user_accuracy", "concept_accuracy"].into_iter().find_map(position)
    }

    /// The name of each input.
    pub fn names(&self) -> Vec<String> {
        let image = self.image_width.into_iter().flat_map(|width| {
            (0..width).map(|index| format!("image_{index}")).chain(["has_image".into()])
        });
        self.features.iter().map(|feature| feature.name.clone()).chain(image).collect()
    }

    /// Each input's training mean and standard deviation; empty unless they are standardised.
    pub fn scales(&self) -> &[(f32, f32)] {
        self.scaling.scales.as_deref().unwrap_or_default()
    }

    pub fn is_multiple_choice(&self) -> bool {
        self.features.iter().any(|feature| feature.name == "options")
    }

    /// Fails unless `data` has options if and only if the training data had.
    pub fn require_same_answer_type(&self, data: &ModelInput) -> Result<()> {
        let is_multiple_choice = self.is_multiple_choice();
        let answer_type = if is_multiple_choice { "multiple-choice" } else { "binary" };
        require!(
            is_multiple_choice == data.split.has_options(),
            "the model was trained on {answer_type} data, and this data is not {answer_type}"
        );
        Ok(())
    }

    /// Looks up these features by name in `data`, whose columns may differ from training's.
    pub fn table<'a>(&'a self, data: &'a ModelInput) -> Result<FeatureTable<'a>> {
        let available = data.features.as_ref().map_or(&[][..], |matrix| &matrix.features);
        let column = |wanted: &Feature| {
            available.iter().position(|feature| feature.is_same(wanted)).ok_or_else(|| {
                bad_input!(
                    "the model reads the feature `{}`, for which this data has no column; \
                     map the columns that its reading.json lists, and those of items and concepts",
                    wanted.name
                )
            })
        };
        let (wanted, found) =
            (self.image_width, data.images.as_ref().map(|images| images.shape.width));
        require!(
            wanted.is_none() || wanted == found,
            "the model reads {} features per image, but this data has {}",
            wanted.unwrap_or(0),
            found.unwrap_or(0)
        );
        Ok(FeatureTable {
            spec: self,
            data,
            columns: self.features.iter().map(column).collect::<Result<_>>()?,
        })
    }
}

/// A model's inputs in one split.
pub struct FeatureTable<'a> {
    spec: &'a FeatureSpec,
    pub data: &'a ModelInput,
    columns: Vec<usize>,
}

impl FeatureTable<'_> {
    pub fn width(&self) -> usize {
        self.spec.width()
    }

    /// The index of the input with this name.
    pub fn position(&self, name: &str) -> Option<usize> {
        self.spec.features.iter().position(|feature| feature.name == name)
    }

    /// The inputs of the given rows, in row-major order.
    pub fn gather(&self, rows: &[usize]) -> Vec<f32> {
        let mut values = Vec::with_capacity(rows.len() * self.width());
        for &row in rows {
            if let Some(matrix) = &self.data.features {
                let features = matrix.row(row);
                values.extend(self.columns.iter().map(|&column| features[column]));
            }
            if let Some(images) = self.spec.image_width.and(self.data.images.as_ref()) {
                let item = self.data.split.item_id(row);
                images.append(item, &mut values);
                values.push(images.has(item).into());
            }
        }
        self.spec.scaling.apply(values)
    }

    /// Each row's offset, from the result of [`Self::gather`], if the spec has one.
    pub fn offsets(&self, values: &[f32]) -> Option<Vec<f32>> {
        let input = self.spec.offset?;
        Some(values.chunks(self.width()).map(|row| row[input]).collect())
    }

    /// The range of each input over all the target rows.
    fn ranges(&self) -> InputRanges {
        let mut ranges = InputRanges::new(self.width());
        for rows in Vec::from_iter(self.data.split.targets()).chunks(CHUNK_ROWS) {
            ranges.include(&self.gather(rows));
        }
        ranges
    }

    /// [rows, inputs]
    pub fn tensor(&self, rows: &[usize]) -> Tensor {
        Tensor::from_slice(&self.gather(rows)).view([rows.len() as i64, -1])
    }

    /// Whether each of the given rows was answered correctly, as 1 or 0.
    pub fn labels(&self, rows: &[usize]) -> Vec<f32> {
        rows.iter().map(|&row| self.data.split.answer(row).correct.into()).collect()
    }

    /// Calls `predict` on all the rows in chunks, and concatenates the results.
    pub fn predict(&self, predict: impl Fn(&[usize]) -> Result<Vec<f32>>) -> Result<Vec<f32>> {
        let rows: Vec<usize> = (0..self.data.split.rows()).collect();
        Ok(rows.chunks(CHUNK_ROWS).map(predict).collect::<Result<Vec<_>>>()?.concat())
    }
}
