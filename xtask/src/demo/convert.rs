//! Turns a checkpoint into a GGUF file by a recipe, holding one tensor in memory at a time.

use std::fs::File;
use std::io::BufWriter;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use half::f16;
use half::slice::HalfFloatSliceExt;
use indicatif::ProgressBar;
use lodger_files::whole_file;
use lodger_gguf::blocks::{dequantize, quantize_q8_0};
use lodger_gguf::{GgmlType, Metadata, TensorInfo, Writer};
use rayon::prelude::*;
use safetensors::{Dtype, SafeTensors};

/// All that goes into a GGUF file.
pub struct Recipe {
    pub metadata: Metadata,
    pub tensors: Vec<Tensor>,
}

/// A tensor of the GGUF file, and where the checkpoint has it.
pub struct Tensor {
    pub name: String,
    pub source: String,
    /// The shape in the checkpoint, slowest axis first. It has at least one.
    pub source_shape: Vec<usize>,
    pub rows: Rows,
    pub precision: Precision,
}

/// Which rows of the source a tensor takes, and in what order.
#[derive(Clone, Copy)]
pub enum Rows {
    All,
    /// The checkpoint rotates a head's first half against its second, and GGUF rotates neighbours.
    RopePairs {
        head_size: usize,
    },
    /// Half number `half` of each expert, for which the source has two matrices of `height` rows.
    Half {
        half: usize,
        height: usize,
    },
}

#[derive(Clone, Copy)]
pub enum Precision {
    F32,
    Q8_0,
}

/// Writes the file at `path`, all of it or nothing, from a safetensors file of BF16 `weights`.
pub fn write(recipe: &Recipe, weights: &Path, path: &Path, bar: &ProgressBar) -> Result<()> {
    #[allow(unsafe_code, reason = "mapping has no safe form")]
    // SAFETY: a download is replaced by a rename, and never written to.
    let pages = unsafe { memmap2::Mmap::map(&File::open(weights)?) }?;
    let damaged = || format!("cannot read {}: delete it and try again", weights.display());
    let checkpoint = SafeTensors::deserialize(&pages).with_context(damaged)?;
    let table: Vec<_> = recipe.tensors.iter().map(Tensor::info).collect();
    bar.set_length(table.iter().map(|info| info.bytes().0).sum());
    whole_file::write(path, |file| {
        let mut writer = Writer::new(BufWriter::new(file), &recipe.metadata, &table)?;
        for (tensor, info) in recipe.tensors.iter().zip(&table) {
            let Tensor { source: name, source_shape: shape, .. } = tensor;
            let source = checkpoint.tensor(name)?;
            let (ty, found) = (source.dtype(), source.shape());
            ensure!(
                (ty, found) == (Dtype::BF16, shape),
                "{name} should be BF16 {shape:?}, and is {ty:?} {found:?}"
            );
            for row in tensor.convert(source.data())? {
                writer.write(&row)?;
            }
            bar.inc(info.bytes().0);
        }
        Ok(writer.finish().map(drop)?)
    })
}

impl Tensor {
    fn info(&self) -> TensorInfo {
        let mut dims: Vec<_> = self.source_shape.iter().rev().map(|&dim| dim as u64).collect();
        if let Rows::Half { height, .. } = self.rows {
            dims[1] = height as u64;
        }
        let ty = match self.precision {
            Precision::F32 => GgmlType::F32,
            Precision::Q8_0 => GgmlType::Q8_0,
        };
        TensorInfo::new(&self.name, dims, ty)
    }

    /// The encoded rows, in order.
    fn convert(&self, source: &[u8]) -> Result<Vec<Vec<u8>>> {
        let dims = self.info().dims;
        let (width, height) = (dims[0] as usize, dims[1..].iter().product::<u64>() as usize);
        let stride = GgmlType::BF16.row_bytes(width);
        let convert_row = |row| {
            let mut values = vec![0.0; width];
            let bytes = &source[self.rows.source_of(row) * stride..][..stride];
            dequantize(GgmlType::BF16, bytes, &mut values)?;
            Ok(self.precision.encode(values))
        };
        (0..height).into_par_iter().map(convert_row).collect()
    }
}

impl Rows {
    fn source_of(self, row: usize) -> usize {
        match self {
            Self::All => row,
            Self::RopePairs { head_size } => {
                let within = row % head_size;
                row - within + within % 2 * (head_size / 2) + within / 2
            }
            Self::Half { half, height } => (row / height * 2 + half) * height + row % height,
        }
    }
}

impl Precision {
    fn encode(self, mut values: Vec<f32>) -> Vec<u8> {
        match self {
            Self::F32 => values.into_iter().flat_map(f32::to_le_bytes).collect(),
            Self::Q8_0 => {
                // llama.cpp's tools go by way of an F16 file. Rounding alike gives the same bytes.
                let mut halves = vec![f16::ZERO; values.len()];
                halves.convert_from_f32_slice(&values);
                halves.convert_to_f32_slice(&mut values);
                let mut blocks = Vec::new();
                quantize_q8_0(&values, &mut blocks);
                blocks
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use std::fs;

    use half::bf16;
    use lodger_gguf::Gguf;
    use safetensors::Dtype;
    use safetensors::tensor::TensorView;

    use super::*;

    /// Converts a [2, 4, 32] tensor whose rows are filled with their numbers, and reads those back.
    fn converted(
        shape: [usize; 3],
        rows: Rows,
        precision: Precision,
    ) -> Result<(Vec<u64>, Vec<u8>)> {
        let folder = tempfile::tempdir()?;
        let (source, target) = (folder.path().join("in"), folder.path().join("out"));
        let bytes: Vec<_> = (0..=255u8).flat_map(|i| bf16::from(i / 32).to_le_bytes()).collect();
        let view = TensorView::new(Dtype::BF16, vec![2, 4, 32], &bytes)?;
        fs::write(&source, safetensors::serialize([("w", view)], None)?)?;

        let tensor = Tensor {
            name: "t".into(),
            source: "w".into(),
            source_shape: shape.into(),
            rows,
            precision,
        };
        let recipe = Recipe { metadata: Metadata::new(), tensors: vec![tensor] };
        write(&recipe, &source, &target, &ProgressBar::hidden())?;

        let file = Gguf::open(target)?;
        let info = &file.tensors()[0];
        let mut values = vec![0.0; info.values() as usize];
        dequantize(info.ty, file.data(info), &mut values)?;
        Ok((info.dims.clone(), values.iter().step_by(32).map(|x| x.round() as u8).collect()))
    }

    #[test]
    fn the_halves_of_each_head_are_interleaved() {
        let (dims, rows) =
            converted([2, 4, 32], Rows::RopePairs { head_size: 4 }, Precision::F32).unwrap();
        assert_eq!((dims, rows), (vec![32, 4, 2], vec![0, 2, 1, 3, 4, 6, 5, 7]));
    }

    #[test]
    fn each_expert_is_split_in_two() {
        let half = |half| converted([2, 4, 32], Rows::Half { half, height: 2 }, Precision::Q8_0);
        assert_eq!(half(0).unwrap(), (vec![32, 2, 2], vec![0, 1, 4, 5]));
        assert_eq!(half(1).unwrap(), (vec![32, 2, 2], vec![2, 3, 6, 7]));
    }

    #[test]
    fn a_checkpoint_of_another_shape_is_refused() {
        let error = converted([4, 2, 32], Rows::All, Precision::F32).unwrap_err();
        assert_eq!(error.to_string(), "w should be BF16 [4, 2, 32], and is BF16 [2, 4, 32]");
    }
}
