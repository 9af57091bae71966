//! `dryworld compare`.
