//! Where the vectors of a data set's items or concepts come from.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::location::DataLocation;
use crate::data::vectors::VECTOR_CACHE;
use crate::data::{DataConfig, SideTable, layout, npz};
use crate::dataset::Precision;
use crate::engine::{Engine, Input};
use crate::error::{bad_input, require};
use crate::models::saved::SavedEncoder;
use crate::nn::pretrained::SentenceEncoder;
use crate::nn::vision::ImageEncoder;
use crate::steps::encode::Encoding;
use crate::steps::encode_images::EncodeImages;
use crate::steps::encode_texts::EncodeTexts;
use crate::steps::vectors::{ImportVectors, Subjects, VectorStore};

/// Vectors can be large, so they are downloaded or computed only for a model that reads them.
pub enum VectorSource {
    Arrays { location: DataLocation, backbone: Option<String>, precision: Precision },
    Images { folder: PathBuf, encoder: PathBuf, precision: Precision },
    Texts { encoder: PathBuf },
}

/// A pretrained encoder's files.
pub struct EncoderFiles {
    /// Its absolute path, or its address at one commit.
    pub location: PathBuf,
    files: BTreeMap<String, Input>,
}

impl VectorSource {
    /// `root` is the data set's own folder, which may hold NPZ files.
    pub fn of_images(
        engine: &Engine,
        config: &DataConfig,
        root: Option<DataLocation>,
    ) -> Result<Option<Self>> {
        let precision = config.image_precision.unwrap_or_default();
        let arrays =
            |location| Self::Arrays { location, backbone: config.backbone.clone(), precision };
        Ok(match (config.images.clone().zip(config.encoder.clone()), &config.image_features) {
            (Some((folder, encoder)), _) => Some(Self::Images { folder, encoder, precision }),
            (_, Some(path)) => Some(arrays(DataLocation::list(engine, path)?)),
            _ => root.filter(|root| root.files.iter().any(|file| layout::is_npz(file))).map(arrays),
        })
    }

    pub fn of_side_table(
        engine: &Engine,
        config: &DataConfig,
        table: &SideTable,
    ) -> Result<Option<Self>> {
        let Some(path) = &table.vectors else {
            let encoder = config.text_encoder.clone().filter(|_| table.text.is_some());
            return Ok(encoder.map(|encoder| Self::Texts { encoder }));
        };
        let location = DataLocation::list(engine, path)?;
        Ok(Some(Self::Arrays { location, backbone: None, precision: Precision::F32 }))
    }

    /// The folder of image files, if the vectors are computed from them.
    pub fn image_folder(&self) -> Option<&Path> {
        if let Self::Images { folder, .. } = self { Some(folder) } else { None }
    }

    pub fn encoder(&self, engine: &Engine) -> Result<Option<EncoderFiles>> {
        let (key, path, required, optional): (_, _, &[&str], &[&str]) = match self {
            Self::Arrays { .. } => return Ok(None),
            Self::Images { encoder, .. } => ("encoder", encoder, &ImageEncoder::FILES, &[]),
            Self::Texts { encoder } => {
                ("text_encoder", encoder, &SentenceEncoder::FILES, &SentenceEncoder::OPTIONAL_FILES)
            }
        };
        let location = DataLocation::list(engine, path)?;
        let has = |name: &&&str| location.files.iter().any(|file| file == Path::new(name));
        for name in required {
            require!(has(&name), "`data.{key}`: {} has no {name}", location.name);
        }
        let names = Vec::from_iter(required.iter().chain(optional.iter().filter(has)));
        let paths = location.fetch(engine, &Vec::from_iter(names.iter().map(PathBuf::from)))?;
        let input = |(name, path): (&&&str, &PathBuf)| Ok((name.to_string(), engine.input(path)?));
        let files = names.iter().zip(&paths).map(input).collect::<Result<_>>()?;
        Ok(Some(EncoderFiles { location: location.permanent_name()?, files }))
    }

    /// The local paths of the NPZ files, if the vectors are read from any.
    pub fn arrays(&self, engine: &Engine) -> Result<Vec<PathBuf>> {
        let Self::Arrays { location, backbone, .. } = self else { return Ok(Vec::new()) };
        Ok(fetch_arrays(engine, location, backbone)?.0)
    }

    /// The local paths of all that it reads.
    pub fn files(&self, engine: &Engine) -> Result<Vec<PathBuf>> {
        let encoder = self.encoder(engine)?.into_iter().flat_map(|it| it.files.into_values());
        let mut files = self.arrays(engine)?;
        files.extend(encoder.map(|file| file.to_path_buf()));
        files.extend(self.image_folder().map(Path::to_owned));
        Ok(files)
    }

    /// `texts` are those of the `subjects`.
    pub fn store(
        &self,
        engine: &Engine,
        subjects: Subjects,
        texts: Input,
        label: &str,
    ) -> Result<VectorStore> {
        let encoding = |subjects| {
            anyhow::Ok(Encoding {
                files: self.encoder(engine)?.expect("this source has an encoder").files,
                subjects,
                cache: engine.cache().join(VECTOR_CACHE).into(),
                threads: engine.jobs().into(),
            })
        };
        match *self {
            Self::Arrays { ref location, ref backbone, precision } => {
                let (files, array) = fetch_arrays(engine, location, backbone)?;
                let files = files.iter().map(|file| engine.input(file)).collect::<Result<_>>()?;
                engine.run(&ImportVectors { files, array, subjects, precision }, label)
            }
            Self::Images { ref folder, precision, .. } => {
                let (images, encoding) = (engine.input(folder)?, encoding(subjects)?);
                engine.run(&EncodeImages { images, precision, encoding }, label)
            }
            Self::Texts { .. } => {
                engine.run(&EncodeTexts { texts, encoding: encoding(subjects)? }, label)
            }
        }
    }
}

/// The chosen backbone's files, and the name of its array if they hold several backbones.
fn fetch_arrays(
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
    /// In the order of the files' names.
    pub fn hashes(&self) -> Vec<String> {
        self.files.values().map(Input::hash).collect()
    }

    /// Fails unless they are the files that a model was trained with.
    pub fn require_same(&self, saved: Option<&SavedEncoder>) -> Result<()> {
        require!(
            saved.is_some_and(|saved| saved.hashes == self.hashes()),
            "the files of the encoder {} differ from those that the model was trained with",
            self.location.display()
        );
        Ok(())
    }
}
