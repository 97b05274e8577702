"""What Python and setuptools have dropped, and upstream still expects."""

import subprocess
import sys

import pytest

from tests.support import changed, weights

_STOCK_SCRIPT = """
import multiprocessing, sys
import mmnight.plugin
from mmengine import Config
from mmengine.utils.dl_utils import mmcv_full_available

def work(path):
    assert mmcv_full_available()
    assert Config.fromfile(path).model.type == 'YOLOF'

if __name__ == '__main__':
    worker = multiprocessing.get_context('spawn').Process(target=work, args=sys.argv[1:])
    worker.start()
    worker.join()
    sys.exit(worker.exitcode)
"""


def test_stock_mmengine_finds_an_mmdet_base_and_mmcvs_ops_in_a_spawned_worker(tmp_path):
    (tmp_path / 'mine.py').write_text("_base_ = 'mmdet::_base_/default_runtime.py'\nmodel = dict(type='YOLOF')")
    (tmp_path / 'script.py').write_text(_STOCK_SCRIPT)
    subprocess.run([sys.executable, tmp_path / 'script.py', tmp_path / 'mine.py'], check=True)


@pytest.mark.long
@pytest.mark.filterwarnings('ignore:Multi-processing start method')
@pytest.mark.parametrize('method', ['spawn', 'forkserver'])
def test_workers_that_are_not_forked_train_the_same_weights(smoke, method):
    options = {'env_cfg.mp_cfg.mp_start_method': method, 'train_dataloader.num_workers': 1}
    assert not changed(weights(smoke('night_bdd', method, options).work_dir), weights(smoke('night_bdd').work_dir))
