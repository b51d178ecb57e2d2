//! Where a data set's image features come from.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::location::DataLocation;
use crate::data::images::FEATURE_CACHE;
use crate::data::{DataConfig, SplitName, layout, npz};
use crate::dataset::Precision;
use crate::engine::{Engine, Input};
use crate::error::{bad_input, require};
use crate::nn::vision::ImageEncoder;
use crate::steps::encode::EncodeImages;
use crate::steps::images::{ImageRows, ImageStore, StoreImages};

/// Image features are large, so they are downloaded or computed only for a model that needs them.
pub(super) struct ImageSource {
    origin: Origin,
    precision: Precision,
}

enum Origin {
    Features { location: DataLocation, backbone: Option<String> },
    Files { folder: PathBuf, encoder: PathBuf },
}

/// An image encoder's files.
pub struct EncoderFiles {
    /// Its absolute path, or its address at one commit.
    pub location: PathBuf,
    pub files: [Input; 3],
}

impl ImageSource {
    /// `root` is the data set's own folder, which may hold NPZ files.
    pub fn locate(
        engine: &Engine,
        config: &DataConfig,
        root: Option<DataLocation>,
    ) -> Result<Option<Self>> {
        let features = |location| Origin::Features { location, backbone: config.backbone.clone() };
        let origin =
            match (config.images.clone().zip(config.encoder.clone()), &config.image_features) {
                (Some((folder, encoder)), _) => Some(Origin::Files { folder, encoder }),
                (_, Some(path)) => Some(features(DataLocation::list(engine, path)?)),
                _ => root
                    .filter(|root| root.files.iter().any(|file| layout::is_npz(file)))
                    .map(features),
            };
        Ok(origin
            .map(|origin| Self { origin, precision: config.image_precision.unwrap_or_default() }))
    }

    /// The folder of image files, if the features are computed from them.
    pub fn folder(&self) -> Option<&Path> {
        if let Origin::Files { folder, .. } = &self.origin { Some(folder) } else { None }
    }

    pub fn encoder(&self, engine: &Engine) -> Result<Option<EncoderFiles>> {
        let Origin::Files { encoder, .. } = &self.origin else { return Ok(None) };
        EncoderFiles::fetch(engine, encoder).map(Some)
    }

    /// The local paths of the NPZ files, or of the folder of images.
    pub fn files(&self, engine: &Engine) -> Result<Vec<PathBuf>> {
        match &self.origin {
            Origin::Features { location, backbone } => {
                Ok(fetch_features(engine, location, backbone)?.0)
            }
            Origin::Files { folder, .. } => Ok(vec![folder.clone()]),
        }
    }

    /// The features of each of the `splits`, given as [`ImageRows::splits`].
    pub fn store(
        &self,
        engine: &Engine,
        splits: BTreeMap<SplitName, (Input, Input)>,
    ) -> Result<ImageStore> {
        let (rows, subject) = (ImageRows { precision: self.precision, splits }, "image features");
        Ok(match &self.origin {
            Origin::Features { location, backbone } => {
                let (files, array) = fetch_features(engine, location, backbone)?;
                let files = files.iter().map(|file| engine.input(file)).collect::<Result<_>>()?;
                engine.run(&StoreImages { files, array, rows }, subject)?
            }
            Origin::Files { folder, encoder } => {
                let step = EncodeImages {
                    images: engine.input(folder)?,
                    encoder: EncoderFiles::fetch(engine, encoder)?.files,
                    rows,
                    cache: engine.cache().join(FEATURE_CACHE).into(),
                    threads: engine.jobs().into(),
                };
                engine.run(&step, subject)?
            }
        })
    }
}

/// The chosen backbone's files, and the name of its array if they hold several backbones.
fn fetch_features(
    engine: &Engine,
    location: &DataLocation,
    backbone: &Option<String>,
) -> Result<(Vec<PathBuf>, Option<String>)> {
    let (files, array) =
        layout::image_features(&location.name, &location.files, backbone.as_deref())?;
    location.check_before_download(engine, &files, |file| {
        npz::read(file, array.as_deref(), |_, _| Ok(())).map_err(|error| {
            bad_input!("{error:#}\n`data.backbone` chooses other files or arrays, and `data.image_features` another folder")
        })
    })?;
    Ok((location.fetch(engine, &files)?, array))
}

impl EncoderFiles {
    fn fetch(engine: &Engine, path: &Path) -> Result<Self> {
        let (location, names) =
            (DataLocation::list(engine, path)?, ImageEncoder::FILES.map(PathBuf::from));
        for name in &names {
            require!(
                location.files.contains(name),
                "`data.encoder`: {} has no {}",
                location.name,
                name.display()
            );
        }
        let files = location.fetch(engine, &names)?;
        let files = [engine.input(&files[0])?, engine.input(&files[1])?, engine.input(&files[2])?];
        Ok(Self { location: location.permanent_name()?, files })
    }

    pub fn hashes(&self) -> [String; 3] {
        self.files.each_ref().map(Input::hash)
    }
}
