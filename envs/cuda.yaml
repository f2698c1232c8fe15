# conda-forge has no gsplat, and its CUDA builds of PyTorch lag, so libraries come through pip.
# conda supplies the toolkit that compiles gsplat. Its version must be that of PyTorch's build.
channels:
  - conda-forge
dependencies:
  - python=3.12
  - cuda-version=13.0
  - cuda-nvcc
  - cuda-libraries-dev
  - gxx
  - pip
  - pip:
      - av>=15
      - dask[array]>=2025.1
      - gsplat>=1.5.3,<1.6
      - h5py>=3.11
      - hmmlearn>=0.3.3
      - huggingface-hub>=1
      - jinja2>=3.1
      - matplotlib>=3.9
      - numba>=0.61
      - numpy>=2
      - opencv-python-headless>=4.10
      - openpyxl>=3.1
      - pandas>=2.2
      - pillow>=10
      - pydantic>=2.9
      - pyyaml>=6
      - safetensors>=0.4
      - scikit-learn>=1.5
      - scipy>=1.15
      - setuptools
      - threadpoolctl>=3.5
      - timm>=1.0.15
      - torch==2.14.1
      - torchvision==0.29.1
      - transformers>=5
      - xarray>=2025.6
      - zarr>=3.1.6,<4
