# From the repository's root: docker build -f deploy/Dockerfile -t tidegate .
FROM python:3.14-slim AS build
# Set this to PyTorch's index of CPU builds to save some gigabytes.
ARG TORCH_INDEX=
# pycld2 has no wheel for this Python, so pip compiles it.
RUN apt-get update && apt-get install --yes --no-install-recommends g++
RUN python -m venv /opt/tidegate
COPY constraints.txt /source/
RUN /opt/tidegate/bin/pip install --no-cache-dir ${TORCH_INDEX:+--index-url $TORCH_INDEX} \
    --constraint /source/constraints.txt torch
COPY . /source
RUN /opt/tidegate/bin/pip install --no-cache-dir /source

FROM python:3.14-slim
COPY --from=build /opt/tidegate /opt/tidegate
# For Triton, which copies the models from this image so that both sides hold the same files.
COPY deploy/require-gpu.sh /opt/tidegate/bin/
RUN ln -s /opt/tidegate/lib/python3.14/site-packages/tidegate/model_repository /models \
    && useradd --uid 10001 --no-create-home tidegate
ENV PATH=/opt/tidegate/bin:$PATH PYTHONUNBUFFERED=1
USER 10001
ENTRYPOINT ["tidegate"]
CMD ["run"]
