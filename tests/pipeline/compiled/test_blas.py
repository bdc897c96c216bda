from concurrent.futures import ThreadPoolExecutor

import numpy  # noqa: F401 (it loads BLAS)
from threadpoolctl import ThreadpoolController

from ifsce.pipeline.compiled import blas


def test_overlapping_users_keep_one_thread_and_give_the_rest_back():
    blas._libraries.cache_clear()  # other tests load more copies of BLAS
    libraries = ThreadpoolController().select(user_api="blas")

    def counts():
        return [each["num_threads"] for each in libraries.info()]

    with libraries.limit(limits=2):
        before = counts()
        first, second = blas.one_thread(), blas.one_thread()
        first.__enter__()
        with second:
            first.__exit__(None, None, None)
            assert counts() == [1] * len(before)
        assert counts() == before
        with ThreadPoolExecutor() as elsewhere:
            assert elsewhere.submit(blas.one_thread()(counts)).result() == [1] * len(before)
        assert counts() == before
