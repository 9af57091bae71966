//! `dryworld schema`: prints or writes the JSON Schemas of the files that users write.

use std::path::PathBuf;

use clap::ValueEnum;
use dryworld_report::terminal::print_text;

use crate::exit::{CliError, Exit};
use crate::output::{truncate_output, write_output};
use crate::schema::Format;

#[derive(clap::Args)]
#[group(required = true, multiple = false)]
pub(super) struct Args {
    /// The kind of file whose schema is printed
    #[arg(value_name = "KIND")]
    format: Option<Format>,
    /// Write every schema to DIR/KIND.schema.json, in place of what is there
    #[arg(long, value_name = "DIR")]
    write: Option<PathBuf>,
}

impl Args {
    pub(super) fn execute(self) -> Result<Exit, CliError> {
        if let Some(format) = self.format {
            print_text(&format.schema());
        }
        if let Some(folder) = self.write {
            for format in Format::value_variants() {
                let path = folder.join(format.file_name());
                truncate_output(&path)?;
                write_output(&path, &format.schema())?;
            }
        }
        Ok(Exit::Passed)
    }
}
