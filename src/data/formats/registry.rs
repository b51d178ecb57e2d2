//! The values of `data.format`, each with its reader.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::mapping::Mapping;
use super::reader::FormatReader;

macro_rules! formats {
    ($($(#[$doc:meta])* $variant:ident => $reader:ty,)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
        #[serde(rename_all = "snake_case")]
        pub enum Format {
            $($(#[$doc])* $variant,)*
        }

        impl Format {
            /// See [`FormatReader::default_columns`].
            pub(in crate::data) fn default_columns(self) -> Option<Mapping> {
                match self {
                    $(Self::$variant => <$reader>::default_columns(),)*
                }
            }

            pub(in crate::data) fn reader(self, columns: &Mapping) -> Box<dyn FormatReader<'_> + '_> {
                match self {
                    $(Self::$variant => Box::new(<$reader>::new(columns)),)*
                }
            }
        }
    };
}

formats! {
    /// The built-in quiz simulator.
    Simulated => super::cleverbirds::CleverBirdsReader,
    /// A folder with `participant_data/` and optionally `image_features/`.
    Cleverbirds => super::cleverbirds::CleverBirdsReader,
    /// CSV, TSV, parquet or JSON, with one row per answer or reshaped by `query`.
    Table => super::table::TableReader,
    /// pyKT's fold CSV, EduData's JSON, or the 3-line and 4-line text formats.
    Sequences => super::sequences::SequenceReader,
}
