/* The sum of sparse tensors. */
#include "sparse.hpp"

#include "error.hpp"

namespace colld
{
namespace
{

/* Returns the `own` of all ranks, joined along the first dimension, in which rank r has rows[r]. */
at::Tensor gather_rows(const at::Tensor &own, at::IntArrayRef rows, const Allgather &allgather)
{
    at::DimVector shape(own.sizes());
    shape[0] = c10::sum_integers(rows);
    at::Tensor all = at::empty(shape, own.options());
    allgather(all.split_with_sizes(rows), own);
    return all;
}

/* Returns every rank's number of nonzeros. Throws on every rank if their shapes differ. */
std::vector<int64_t> gather_nonzeros(const at::Tensor &own, int ranks, const Allgather &allgather)
{
    std::vector<int64_t> header = {own._nnz(), own.sparse_dim()};
    header.insert(header.end(), own.sizes().begin(), own.sizes().end());
    const at::Tensor all =
        gather_rows(at::tensor(header).unsqueeze(0), std::vector<int64_t>(ranks, 1), allgather);

    std::vector<int64_t> nonzeros;
    for (int rank = 0; rank < ranks; rank++) {
        if (!all[rank].slice(0, 1).equal(all[0].slice(0, 1)))
            throw Error(COLLD_ERR_MISMATCH,
                        c10::str("the sparse tensors of rank ", rank, " and rank 0 differ in shape"));
        nonzeros.push_back(all[rank][0].item<int64_t>());
    }
    return nonzeros;
}

} // namespace

void sum_sparse(at::TensorList tensors, int ranks, const Allgather &allgather)
{
    const at::NoGradGuard unseen;
    at::Tensor own = tensors[0];
    for (const at::Tensor &tensor : tensors.slice(1))
        own = own + tensor;
    own = own.coalesce();

    const std::vector<int64_t> nonzeros = gather_nonzeros(own, ranks, allgather);
    const at::Tensor indices = gather_rows(own._indices().t(), nonzeros, allgather).t();
    const at::Tensor values = gather_rows(own._values(), nonzeros, allgather);
    const at::Tensor sum =
        at::_sparse_coo_tensor_unsafe(indices, values, own.sizes(), own.options()).coalesce();
    for (const at::Tensor &tensor : tensors)
        tensor.copy_(sum);
}

} // namespace colld
