FROM python:3.11-slim

# Add what your evaluators need here, or build your own image from this one.
COPY . /source
RUN pip install --no-cache-dir /source && rm -r /source \
    && useradd --create-home --uid 1000 islands \
    && install -d -o islands -g islands -m 700 /data

USER islands
WORKDIR /home/islands
# Compiled kernels are cached for one kind of processor, so they are made on the machine that runs them.
ENV NUMBA_CACHE_DIR=/home/islands/kernels
EXPOSE 8000
CMD ["islands", "serve", "--host", "0.0.0.0", "--data", "/data"]
